// Shows text of any size, one part at a time, so that megabytes of output cost no more than a screenful.
import { Download } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { saveAs } from '../bytes.js';
import { Button, CopyButton } from './button.js';
import { Stepper } from './stepper.js';
import { visibleNodes } from './text.js';

export const PART_LENGTH = 32_768;
const NEAR_END_PIXELS = 24;

/** A part ends with a line if there is a line end in its second half, and never inside a character. */
function partStartsOf(text: string): number[] {
  const starts = [0];
  for (let start = 0; text.length - start > PART_LENGTH; starts.push(start)) {
    const middle = start + PART_LENGTH / 2;
    const end = start + PART_LENGTH;
    const lineEnd = text.slice(middle, end).lastIndexOf('\n');
    const splitsCharacter = (text.codePointAt(end - 1) ?? 0) > 0xffff;
    start = lineEnd >= 0 ? middle + lineEnd + 1 : end - Number(splitsCharacter);
  }
  return starts;
}

interface TextBlockProps {
  title: string;
  text: string;
  note?: ComponentChildren;
  placeholder?: string;
  /** With a name, the text can be saved as a file. */
  fileName?: string;
  /** This is what is saved, if `text` is only a decoding of it. */
  original?: () => BlobPart;
  /** The end is in view, and stays so as the text grows, until the reader leaves it. */
  followsEnd?: boolean;
  /** The characters are drawn in the order that a program reads them, even those of a right-to-left script. */
  isExact?: boolean;
}

export function TextBlock({
  title,
  text,
  note,
  fileName,
  original,
  followsEnd,
  isExact,
  placeholder = 'Empty',
}: TextBlockProps): VNode {
  const starts = useMemo(() => partStartsOf(text), [text]);
  const [chosenPart, setPart] = useState(followsEnd ? Infinity : 0);
  const part = Math.min(chosenPart, starts.length - 1);
  const nodes = useMemo(
    () => visibleNodes(text.slice(starts[part], starts[part + 1]), { keepsLines: true }),
    [text, starts, part],
  );
  const pre = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (chosenPart === Infinity && isAtEnd.current) pre.current?.scrollTo(0, pre.current.scrollHeight);
  }, [text]);
  const noteScroll = (): void => {
    const { scrollHeight = 0, scrollTop = 0, clientHeight = 0 } = pre.current ?? {};
    isAtEnd.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PIXELS;
  };
  const exactClass = isExact ? 'exact' : undefined;
  return (
    <section class="block" aria-label={title}>
      <header>
        <h3 class={exactClass}>{title}</h3>
        <span class="muted grow">{note}</span>
        <Stepper noun="Part" index={part} count={starts.length} onChange={setPart} />
        <CopyButton text={text} what={title} />
        {fileName && (
          <Button
            kind="quiet"
            icon={Download}
            label={`Download ${title}`}
            onClick={() => saveAs(fileName, original?.() ?? text)}
          />
        )}
      </header>
      <pre key={part} class={exactClass} ref={pre} onScroll={noteScroll}>
        {text ? nodes : <span class="muted">{placeholder}</span>}
      </pre>
    </section>
  );
}

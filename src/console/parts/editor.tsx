// Shows or edits source code. It draws only the lines in view, so the size of the code does not matter.
import { defaultKeymap, history, historyKeymap, indentWithTab } from '@codemirror/commands';
import { bracketMatching, indentOnInput, indentUnit, syntaxHighlighting } from '@codemirror/language';
import { Compartment, EditorState, type Extension } from '@codemirror/state';
import { EditorView, highlightActiveLine, highlightSpecialChars, keymap, lineNumbers } from '@codemirror/view';
import { classHighlighter } from '@lezer/highlight';
import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import { toVisibleText } from '../../core/system/visible-text.js';
import { syntaxOf } from './editor-languages.js';
import { styleNonce } from './style-nonce.js';

interface EditorProps {
  label: string;
  code: string;
  language: string | null | undefined;
  /** Without this, the code can only be read. */
  onChange?(code: string): void;
}

const languageSlot = new Compartment();
/** Only a line feed ends a line, so that a carriage return is drawn as an escape. */
const READING: Extension = [EditorState.readOnly.of(true), EditorState.lineSeparator.of('\n')];

function drawEscape(code: number): HTMLElement {
  const mark = document.createElement('span');
  mark.className = 'escape';
  mark.textContent = toVisibleText(String.fromCodePoint(code));
  return mark;
}

function editing(onChange: (code: string) => void): Extension {
  return [
    history(),
    indentOnInput(),
    bracketMatching(),
    highlightActiveLine(),
    indentUnit.of('    '),
    // The form around the editor runs the code on Mod-Enter, so that must add no line.
    keymap.of([{ key: 'Mod-Enter', run: () => true }, ...defaultKeymap, ...historyKeymap, indentWithTab]),
    EditorView.updateListener.of(({ docChanged, state }) => docChanged && onChange(state.doc.toString())),
  ];
}

export function Editor(props: EditorProps): VNode {
  const { label, code, language } = props;
  const holder = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView | undefined>(undefined);
  const latest = useRef(props);
  latest.current = props;

  useLayoutEffect(() => {
    const extensions = [
      EditorView.cspNonce.of(styleNonce()),
      EditorView.contentAttributes.of({ 'aria-label': label }),
      lineNumbers(),
      // No code can then hide beyond the right edge.
      EditorView.lineWrapping,
      highlightSpecialChars({ addSpecialChars: /[\p{Cf}\p{Default_Ignorable_Code_Point}]/u, render: drawEscape }),
      syntaxHighlighting(classHighlighter),
      languageSlot.of([]),
      props.onChange ? editing((text) => latest.current.onChange?.(text)) : READING,
    ];
    const made = new EditorView({ doc: code, extensions, parent: holder.current ?? undefined });
    view.current = made;
    return () => made.destroy();
  }, []);

  useEffect(() => view.current?.dispatch({ effects: languageSlot.reconfigure(syntaxOf(language)) }), [language]);

  // This must not wait for a paint, or it would undo what has been typed meanwhile.
  useLayoutEffect(() => {
    const doc = view.current?.state.doc;
    if (doc && doc.toString() !== code) view.current?.dispatch({ changes: { from: 0, to: doc.length, insert: code } });
  }, [code]);

  return <div ref={holder} class="editor" />;
}

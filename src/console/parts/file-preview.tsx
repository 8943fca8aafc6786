// Shows a file that a program wrote. HTML and SVG never become a part of this page: see ../frame/frame.ts.
import type { VNode } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import { FRAME_PATH } from '../../core/contract/console.js';
import { toVisibleText } from '../../core/system/visible-text.js';
import { type Bytes, toText } from '../bytes.js';
import { formatBytes } from '../format.js';
import type { FrameContent } from '../frame/frame.js';
import { Button } from './button.js';
import { Empty, Notice } from './states.js';
import { TextBlock } from './text-block.js';

/** A frame may share this page's thread, so larger markup is shown as its source. */
const MAX_MARKUP_BYTES = 2 * 1024 * 1024;

/** None of these types can hold a script, so it is safe to open such a picture in a tab of its own. */
const PICTURE_TYPES = new Map([
  ['png', 'image/png'],
  ['jpg', 'image/jpeg'],
  ['jpeg', 'image/jpeg'],
  ['gif', 'image/gif'],
  ['webp', 'image/webp'],
]);

function extensionOf(path: string): string {
  return /\.(\w{1,8})$/.exec(path)?.[1]?.toLowerCase() ?? '';
}

export function isPicture(path: string): boolean {
  return PICTURE_TYPES.has(extensionOf(path)) || extensionOf(path) === 'svg';
}

function markupKindOf(path: string): FrameContent['kind'] | undefined {
  if (extensionOf(path) === 'svg') return 'svg';
  return /^html?$/.test(extensionOf(path)) ? 'html' : undefined;
}

function Picture({ path, bytes, type }: { path: string; bytes: Bytes; type: string }): VNode {
  const url = useMemo(() => URL.createObjectURL(new Blob([bytes], { type })), [bytes, type]);
  const [brokenUrl, setBrokenUrl] = useState('');
  useEffect(() => () => URL.revokeObjectURL(url), [url]);
  if (brokenUrl === url) return <Empty title="This is no picture">Download the file to see what it holds.</Empty>;
  return <img class="picture" src={url} alt={toVisibleText(path)} onError={() => setBrokenUrl(url)} />;
}

function Markup({ path, content }: { path: string; content: FrameContent }): VNode {
  const [showsSource, setShowsSource] = useState(false);
  return (
    <div class="markup">
      {showsSource ? (
        <TextBlock title="Source" text={content.text} />
      ) : (
        <iframe
          title={toVisibleText(path)}
          src={FRAME_PATH}
          sandbox="allow-scripts"
          // The frame has no origin that the message could name.
          onLoad={(event) => event.currentTarget.contentWindow?.postMessage(content, '*')}
        />
      )}
      <div class="row">
        <small class="muted grow">A program wrote this. Its scripts, links and outside files are off.</small>
        <Button kind="quiet" onClick={() => setShowsSource(!showsSource)}>
          {showsSource ? 'Show the result' : 'Show the source'}
        </Button>
      </div>
    </div>
  );
}

/** Give this a `key` that changes with the file. */
export function FilePreview({ path, bytes }: { path: string; bytes: Bytes }): VNode {
  const pictureType = PICTURE_TYPES.get(extensionOf(path));
  const text = useMemo(() => (pictureType ? undefined : toText(bytes)), [bytes, pictureType]);
  if (pictureType) return <Picture path={path} bytes={bytes} type={pictureType} />;
  if (text === undefined) return <Empty title="This file is not text">Download it to see what it holds.</Empty>;
  const kind = markupKindOf(path);
  if (kind && bytes.length <= MAX_MARKUP_BYTES) return <Markup path={path} content={{ kind, text }} />;
  return (
    <>
      {kind && <Notice tone="blue">Markup of over {formatBytes(MAX_MARKUP_BYTES)} is shown only as its source.</Notice>}
      <TextBlock title="Content" text={text} />
    </>
  );
}

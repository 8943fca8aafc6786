// Runs in a sandboxed frame with no origin, and shows the HTML or SVG that the console hands it in a second frame.
//
// The sandbox and the content security policy are the boundary. The markup is cleaned as well, because no policy covers
// a browser's guesses: it connects ahead of time for a <link>, or for a link under the pointer.
import DOMPurify from 'dompurify';

export interface FrameContent {
  kind: 'html' | 'svg';
  text: string;
}

const URL_ATTRIBUTES = /^(?:href|xlink:href|src|srcset|poster|background|action|formaction|cite|ping)$/;
const BASE_STYLE = '<style>body{margin:16px;font:14px/1.5 system-ui,sans-serif;color:#18181b}</style>';

DOMPurify.addHook('uponSanitizeAttribute', (node, attribute) => {
  if (!URL_ATTRIBUTES.test(attribute.attrName)) return;
  const name = node.nodeName.toLowerCase();
  const isEmbeddedPicture = attribute.attrName !== 'srcset' && /^data:image\//.test(attribute.attrValue);
  const isOwnPart = name === 'use' && attribute.attrValue.startsWith('#');
  attribute.keepAttr = name !== 'a' && (isEmbeddedPicture || isOwnPart);
});

function toDocument({ kind, text }: FrameContent): string {
  if (kind === 'html') {
    const options = { WHOLE_DOCUMENT: true, ADD_TAGS: ['use'], FORBID_TAGS: ['form', 'input', 'audio', 'video'] };
    return `<!doctype html>${BASE_STYLE}${DOMPurify.sanitize(text, options)}`;
  }
  // As an image, an SVG can neither run a script nor load anything.
  const source = `data:image/svg+xml,${encodeURIComponent(text.toWellFormed())}`;
  const fit = 'display:block;margin:auto;max-width:100%;max-height:calc(100vh - 32px)';
  return `<!doctype html>${BASE_STYLE}<img alt="This SVG could not be drawn." style="${fit}" src="${source}">`;
}

addEventListener('message', ({ source, data }: MessageEvent<FrameContent>) => {
  const inner = document.querySelector('iframe');
  if (source === parent && inner) inner.srcdoc = toDocument(data);
});

// The tools for a sandbox's files.
import type { CallToolResult } from '@modelcontextprotocol/sdk/types.js';
import { z } from 'zod';
import type { Chunks } from '../../client/read-body.js';
import { MB } from '../../core/contract/disk.js';
import { textSchema } from '../../core/contract/fields.js';
import { encodingSchema } from '../../core/contract/request.js';
import { decodeContent } from '../../core/planning/bytes.js';
import { connectToSandbox, sandboxIdArgumentSchema } from './sandbox-lifecycle.js';
import { defineTool } from './tool.js';
import {
  IMAGE_SIGNATURE_BYTES,
  imageTypeOf,
  MAX_IMAGE_BYTES,
  MAX_TEXT_BYTES,
  ToolResultBuilder,
} from './tool-result.js';

const PAGE_BYTES = 2 * MAX_TEXT_BYTES;
/** The offset is bounded because a file is always streamed from its start, and the bytes before it are discarded. */
const MAX_OFFSET = 64 * MB;

const pathSchema = textSchema.min(1).max(1024).describe('Absolute, or relative to the working directory.');

/**
 * Returns the bytes from `offset` on. It stops reading once it has more than a page, or for an image more than can be
 * shown, so the caller can tell from the length whether the file goes on.
 */
async function readFromOffset(chunks: Chunks, offset: number): Promise<Buffer> {
  const kept: Uint8Array[] = [];
  let position = 0;
  let maxBytes = PAGE_BYTES;
  for await (const chunk of chunks) {
    if (position + chunk.length > offset) kept.push(chunk.subarray(Math.max(0, offset - position)));
    position += chunk.length;
    if (position - offset <= maxBytes) continue;
    if (maxBytes === MAX_IMAGE_BYTES || !imageTypeOf(Buffer.concat(kept, IMAGE_SIGNATURE_BYTES))) break;
    maxBytes = MAX_IMAGE_BYTES;
  }
  return Buffer.concat(kept);
}

/** Returns undefined if the page is not text. With `hasMore`, a character that the page cuts is left for the next. */
function decodeText(page: Buffer, hasMore: boolean): string | undefined {
  if (page.includes(0)) return undefined;
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(page, { stream: hasMore });
  } catch {
    return undefined;
  }
}

function toPageResult(bytes: Buffer, offset: number, encoding: 'utf8' | 'base64'): CallToolResult {
  const page = bytes.subarray(0, PAGE_BYTES);
  const hasMore = bytes.length > PAGE_BYTES;
  const content = encoding === 'base64' ? page.toString('base64') : decodeText(page, hasMore);
  if (content === undefined) {
    const message = 'That is not UTF-8 text. Look at it with code, or ask for "encoding": "base64".';
    return new ToolResultBuilder().addText(message).toResult(true);
  }
  const result = new ToolResultBuilder().addText(content).toResult();
  if (hasMore) {
    const nextOffset = offset + Buffer.byteLength(content, encoding);
    // The notice is a content block of its own, so that it can't be mistaken for part of the file.
    result.content.push({ type: 'text', text: `The file goes on. For more, give "offset": ${nextOffset}.` });
  }
  return result;
}

export const sandboxReadFileTool = defineTool({
  name: 'sandbox_read_file',
  title: 'Read a file in a sandbox',
  describe: () =>
    `Reads a file in a sandbox. Text comes ${PAGE_BYTES / 1024} KiB at a time, and a PNG, JPEG, GIF or WebP as an ` +
    'image. To list a folder, use sandbox_run_command.',
  input: z.strictObject({
    sandboxId: sandboxIdArgumentSchema,
    path: pathSchema,
    offset: z.int().min(0).max(MAX_OFFSET).nullish().describe('The byte to start at. Default: 0.'),
    encoding: encodingSchema.nullish().describe('base64 gives the bytes of any file. Default: utf8.'),
  }),
  annotations: { readOnlyHint: true, openWorldHint: false },
  async call(input, context) {
    const offset = input.offset ?? 0;
    const sandbox = await connectToSandbox(input.sandboxId, context);
    const bytes = await readFromOffset(await sandbox.readFile(input.path, context.signal), offset);
    if (bytes.length === 0) {
      const message = offset ? 'The file ends before that offset.' : 'The file is empty.';
      return new ToolResultBuilder().addText(message).toResult();
    }
    if (input.encoding !== 'base64' && offset === 0 && imageTypeOf(bytes)) {
      const result = new ToolResultBuilder().addText(`${input.path} is an image.`);
      const isShown = result.addImage(bytes);
      return result.toResult(!isShown);
    }
    return toPageResult(bytes, offset, input.encoding ?? 'utf8');
  },
});

export const sandboxWriteFileTool = defineTool({
  name: 'sandbox_write_file',
  title: 'Write a file in a sandbox',
  describe: () => 'Writes a file in a sandbox, and makes the folders above it. A file that is there is replaced.',
  input: z.strictObject({
    sandboxId: sandboxIdArgumentSchema,
    path: pathSchema,
    content: textSchema,
    encoding: encodingSchema.nullish().describe('Of content. Default: utf8.'),
  }),
  annotations: { destructiveHint: true, idempotentHint: true, openWorldHint: false },
  async call(input, context) {
    const bytes = decodeContent(input.content, input.encoding, 'content');
    const sandbox = await connectToSandbox(input.sandboxId, context);
    const absolutePath = await sandbox.writeFile(input.path, bytes, context.signal);
    return new ToolResultBuilder().addText(`Wrote ${bytes.length} bytes to ${absolutePath}.`).toResult();
  },
});

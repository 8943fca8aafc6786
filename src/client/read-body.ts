// Reads a response's body as text, lines or JSON, with a bound on its size.
import { FumehoodError } from './errors.js';

/** This fits the largest result that an operator can allow, and is below the longest string that V8 can hold. */
const MAX_CHARACTERS = 500_000_000;

export type Chunks = AsyncIterable<Uint8Array>;

export class TooLongError extends FumehoodError {}

function checkLength(text: string, maxCharacters: number): string {
  if (text.length > maxCharacters) {
    throw new TooLongError(`The server sent over ${maxCharacters} characters in one piece.`);
  }
  return text;
}

export async function readText(chunks: Chunks, maxCharacters: number = MAX_CHARACTERS): Promise<string> {
  const decoder = new TextDecoder();
  let text = '';
  for await (const chunk of chunks) {
    text = checkLength(text + decoder.decode(chunk, { stream: true }), maxCharacters);
  }
  return text + decoder.decode();
}

/** A line ends in LF, CRLF or CR. A last line that has no ending was cut short, and is dropped. */
export async function* readLines(chunks: Chunks, maxCharacters: number = MAX_CHARACTERS): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let line = '';
  let endedInCr = false;
  for await (const chunk of chunks) {
    const text = decoder.decode(chunk, { stream: true });
    if (!text) continue;
    // A CRLF can be split between two chunks, and its CR has already ended the line.
    const newText = endedInCr && text.startsWith('\n') ? text.slice(1) : text;
    // Only the new text is searched. Otherwise a long line would be searched again for each of its chunks.
    const pieces = newText.split(/\r\n?|\n/);
    endedInCr = text.endsWith('\r');
    for (const [index, piece] of pieces.entries()) {
      line = checkLength(line + piece, maxCharacters);
      if (index === pieces.length - 1) break;
      yield line;
      line = '';
    }
  }
}

export function parseJson<T>(text: string): T {
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new FumehoodError("The server's answer is not JSON. Check that the URL is Fumehood's.", { cause });
  }
}

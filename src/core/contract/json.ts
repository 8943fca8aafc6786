// Parses a request's body as JSON, with errors that tell the caller how to fix it.

import { messageOf } from '../system/errors.js';
import { Problem } from './problems.js';

/** PowerShell writes UTF-16 with a BOM, so that is accepted beside UTF-8. */
function detectEncoding(body: Buffer): string {
  if (body[0] === 0xff && body[1] === 0xfe) return 'utf-16le';
  if (body[0] === 0xfe && body[1] === 0xff) return 'utf-16be';
  return 'utf-8';
}

/** Drops a BOM, and refuses invalid bytes instead of replacing them. */
function decodeText(body: Buffer, subject: string): string {
  try {
    return new TextDecoder(detectEncoding(body), { fatal: true }).decode(body);
  } catch {
    throw new Problem(
      'invalid_json',
      `${subject} is not valid UTF-8. Send uncompressed JSON in UTF-8, with binary data as base64.`,
    );
  }
}

/** JSON.parse takes seconds and a gigabyte of memory for a body full of tiny values. No valid request has this many. */
const MAX_VALUES = 200_000;
const QUOTE = '"'.charCodeAt(0);
const BACKSLASH = '\\'.charCodeAt(0);
const COMMA = ','.charCodeAt(0);
const BRACKET = '['.charCodeAt(0);
const BRACE = '{'.charCodeAt(0);

function hasTooManyValues(text: string): boolean {
  let values = 0;
  let isInString = false;
  for (let index = 0; index < text.length && values <= MAX_VALUES; index++) {
    const character = text.charCodeAt(index);
    if (character === QUOTE) {
      isInString = !isInString;
    } else if (isInString) {
      // An escaped character is skipped, since it may be a quote.
      if (character === BACKSLASH) index++;
    } else if (character === COMMA || character === BRACKET || character === BRACE) {
      values++;
    }
  }
  return values > MAX_VALUES;
}

/** `subject` names the bytes at the start of a message. */
export function parseJsonBody(body: Buffer, subject: string = 'The body'): unknown {
  if (body.length === 0) return undefined;
  const text = decodeText(body, subject);
  if (hasTooManyValues(text)) {
    throw new Problem(
      'invalid_request',
      `${subject} holds over ${MAX_VALUES} values. Send bulk data as text, in stdin or files.`,
    );
  }
  try {
    return JSON.parse(text);
  } catch (error) {
    const reason = messageOf(error);
    const remedy = /control character/i.test(reason)
      ? 'Inside a string, write a line break as \\n and a tab as \\t.'
      : 'Send one object, such as {"language": "python", "code": "print(1)"}.';
    throw new Problem('invalid_json', `${subject} is not valid JSON: ${reason.toWellFormed()}. ${remedy}`);
  }
}

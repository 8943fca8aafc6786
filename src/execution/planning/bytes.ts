import { Problem } from '../../contract/problems.js';
import type { Encoding } from '../../contract/request.js';

/** Node's own decoder skips what it doesn't understand, which would alter the data without a word. */
export function decode(content: string, encoding: Encoding | null | undefined, field: string): Buffer {
  if (encoding !== 'base64') return Buffer.from(content);
  const compact = content.replace(/[ \t\r\n]+/g, '');
  const digits = compact.replace(/={1,2}$/, '');
  if (/[^A-Za-z0-9+/_-]/.test(digits) || digits.length % 4 === 1) {
    const remedy = compact.startsWith('data:')
      ? 'Leave out the "data:…," at its start.'
      : 'Encode it again, or send it as utf8.';
    throw new Problem('invalid_request', `${field}: is not valid base64. ${remedy}`);
  }
  return Buffer.from(digits, 'base64');
}

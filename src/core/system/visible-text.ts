/** These characters move the cursor, reorder a line, or take no room, so a reader could be shown what is not there. */
const DECEPTIVE = /[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]|[^\S ]/gu;
const PLAIN_WORD = /^[\w@%+=:,./-]+$/;

/** Writes each character that could deceive a reader as an escape. Line breaks are among them. */
export function toVisibleText(text: string): string {
  return text.replace(DECEPTIVE, (character) => {
    if (character === '\n') return '\\n';
    return `\\u{${character.codePointAt(0)?.toString(16)}}`;
  });
}

/** Shows an argv array on one line, in such a way that no two arrays look the same. */
export function formatArgv(argv: readonly string[]): string {
  const quote = (word: string): string => `"${toVisibleText(word.replace(/["\\]/g, '\\$&'))}"`;
  return argv.map((word) => (PLAIN_WORD.test(word) ? word : quote(word))).join(' ');
}

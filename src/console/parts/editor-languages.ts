// The editor's syntax for each language. One that is not here is shown as plain text.
import { javascript } from '@codemirror/lang-javascript';
import { python } from '@codemirror/lang-python';
import { StreamLanguage, type StreamParser } from '@codemirror/language';
import { c, cpp, csharp, dart, java, kotlin, scala } from '@codemirror/legacy-modes/mode/clike';
import { go } from '@codemirror/legacy-modes/mode/go';
import { lua } from '@codemirror/legacy-modes/mode/lua';
import { r } from '@codemirror/legacy-modes/mode/r';
import { ruby } from '@codemirror/legacy-modes/mode/ruby';
import { rust } from '@codemirror/legacy-modes/mode/rust';
import { shell } from '@codemirror/legacy-modes/mode/shell';
import { swift } from '@codemirror/legacy-modes/mode/swift';
import type { Extension } from '@codemirror/state';

const PARSERS = new Map<string, StreamParser<unknown>>(
  Object.entries({ bash: shell, c, cpp, csharp, dart, go, java, kotlin, lua, r, ruby, rust, scala, swift }),
);

export function syntaxOf(language: string | null | undefined): Extension {
  if (language === 'python') return python();
  if (language === 'javascript' || language === 'typescript')
    return javascript({ typescript: language === 'typescript' });
  const parser = PARSERS.get(language ?? '');
  return parser ? StreamLanguage.define(parser) : [];
}

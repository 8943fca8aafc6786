// Judge0 knows a language by a number. Each of its numbers for a language gets the one version that is installed here.
import { policyOf } from '../../../core/config/config.js';
import { findLanguage } from '../../../core/languages/index.js';
import { whyTemplateDenied } from '../../../core/policy/templates.js';
import type { Services } from '../../services.js';

/** Some clients choose a language by the start of its name, so the titles are Judge0's, up to the version. */
const TITLES_AND_IDS: [language: string, title: string, ids: number[]][] = [
  ['bash', 'Bash (', [46]],
  ['c', 'C (GCC ', [48, 49, 50, 103]],
  ['clojure', 'Clojure (', [86]],
  ['cpp', 'C++ (GCC ', [52, 53, 54, 105]],
  ['csharp', 'C# (', [51]],
  ['d', 'D (', [56]],
  ['dart', 'Dart (', [90]],
  ['elixir', 'Elixir (', [57]],
  ['erlang', 'Erlang (OTP ', [58]],
  ['fortran', 'Fortran (GFortran ', [59]],
  ['go', 'Go (', [60, 95, 106, 107]],
  ['haskell', 'Haskell (GHC ', [61]],
  ['java', 'Java (OpenJDK ', [62, 91]],
  ['javascript', 'JavaScript (Node.js ', [63, 93, 97, 102]],
  ['kotlin', 'Kotlin (', [78, 111]],
  ['lua', 'Lua (', [64]],
  ['ocaml', 'OCaml (', [65]],
  ['pascal', 'Pascal (FPC ', [67]],
  ['perl', 'Perl (', [85]],
  ['php', 'PHP (', [68, 98]],
  ['python', 'Python (', [71, 92, 100, 109, 113]],
  ['r', 'R (', [80, 99]],
  ['ruby', 'Ruby (', [72]],
  ['rust', 'Rust (', [73, 108]],
  ['scala', 'Scala (', [81, 112]],
  ['sql', 'SQL (SQLite ', [82]],
  ['swift', 'Swift (', [83]],
  ['typescript', 'TypeScript (Node.js ', [74, 94, 101]],
];

export interface Judge0Language {
  id: number;
  name: string;
  sourceFile: string;
}

export function languageWithId(id: number): string | undefined {
  return TITLES_AND_IDS.find(([, , ids]) => ids.includes(id))?.[0];
}

/** Returns the languages that the key can run, now or after a first build. */
export async function listLanguages(keyName: string, { config, fleet }: Services): Promise<Judge0Language[]> {
  const workers = await fleet.recent();
  const policy = policyOf(config(), keyName);
  return TITLES_AND_IDS.flatMap(([name, title, ids]) => {
    const language = findLanguage(name, config().languages);
    const template = language && config().templates.get(language.template);
    if (!language || !template?.languages.includes(language)) return [];
    if (whyTemplateDenied(template, policy) || workers.lacksTemplate(template, policy.runtime)) return [];
    const version = workers.installedTemplate(template)?.versions[name] ?? 'not built yet';
    return ids.map((id) => ({ id, name: `${title}${version})`, sourceFile: language.filename('') }));
  });
}

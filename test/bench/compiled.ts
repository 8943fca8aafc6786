// Measures a compiled program's whole call against a bare compile and run, with the toolchain as Debian ships it.
import { withBareShell } from './baselines.js';
import { printRatio } from './figures.js';
import { interleave, ROUNDS } from './interleave.js';
import { BenchTarget } from './target.js';

const PROGRAMS = [
  {
    title: 'C++ with bits/stdc++.h',
    language: 'cpp',
    template: 'gcc',
    file: 'main.cpp',
    code: '#include <bits/stdc++.h>\nint main() { std::vector<int> v{3, 1, 2}; std::sort(v.begin(), v.end()); std::cout << v[2] << "\\n"; }',
    // The image's precompiled headers are ours, so the baseline's container loses them.
    prepare: 'find /usr/include -name "*.gch" -delete',
    bareCommand: 'g++ -std=gnu++23 -O2 -pthread -o main main.cpp && ./main',
  },
  {
    title: 'Java',
    language: 'java',
    template: 'java',
    file: 'Main.java',
    code: 'import java.util.*;\npublic class Main { public static void main(String[] a) { System.out.println(Collections.max(List.of(3, 1, 2))); } }',
    prepare: ':',
    bareCommand: 'javac Main.java && java Main',
  },
];

function measureOn(engine: string) {
  const only = PROGRAMS.map(({ template }) => template);
  return BenchTarget.with({ env: { FUMEHOOD_ENGINE: engine }, only }, async (target) => {
    for (const { title, language, template, file, code, prepare, bareCommand } of PROGRAMS) {
      const p50 = await withBareShell(template, { [file]: code }, async (bare) => {
        await bare.run(prepare);
        return interleave(`${engine}: ${title}`, target, Math.ceil(ROUNDS / 4), '3\n', {
          fumehood: () => target.runSmall({ language, code }),
          bare: () => bare.run(bareCommand),
        });
      });
      printRatio('fumehood / bare', p50.fumehood / p50.bare, { max: 0.6 });
    }
  });
}

export const COMPILED_SECTIONS: Record<string, () => Promise<void>> = {
  compiled: () => measureOn('docker'),
  'bubblewrap-compiled': () => measureOn('bubblewrap'),
};

// Bundles the console into dist/console, with the licences of the libraries that the bundle holds.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { type BuildOptions, build, type Metafile } from 'esbuild';

const SOURCE = 'src/console';
const OUT = 'dist/console';
const ASSETS_URL = '/console/assets';

const SHARED_OPTIONS = {
  bundle: true,
  minify: true,
  write: false,
  metafile: true,
  target: 'es2023',
  legalComments: 'none',
  logLevel: 'warning',
} satisfies BuildOptions;

function packagesIn(metafiles: readonly Metafile[]): string[] {
  const inputs = metafiles.flatMap(({ inputs }) => Object.keys(inputs));
  const folders = inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []);
  return [...new Set(folders)].sort();
}

function licenceOf(folder: string): string {
  const { name, version } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
  if (!file) throw new Error(`The console bundles ${name}, which has no licence file.`);
  return `${name} ${version}\n\n${readFileSync(join(folder, file), 'utf8').trim()}\n`;
}

/** Replaces each {{name}} that `values` has, which in a script is inside a comment. The api fills in {{nonce}} at each request. */
function writePage(name: string, values: Record<string, string>): void {
  const template = readFileSync(join(SOURCE, name), 'utf8');
  const page = template.replace(
    /(?:\/\* )?\{\{(\w+)\}\}(?: \*\/)?/g,
    (placeholder, key: string) => values[key] ?? placeholder,
  );
  writeFileSync(join(OUT, basename(name)), page);
}

const [page, frame] = await Promise.all([
  build({
    ...SHARED_OPTIONS,
    entryPoints: [`${SOURCE}/main.tsx`, `${SOURCE}/styles/index.css`, `${SOURCE}/icon.svg`],
    outdir: `${OUT}/assets`,
    publicPath: ASSETS_URL,
    entryNames: '[name]-[hash]',
    format: 'esm',
    splitting: true,
    loader: { '.woff2': 'file', '.svg': 'copy' },
  }),
  // The frame has no origin from which it could load a script, so its own goes inline.
  build({ ...SHARED_OPTIONS, entryPoints: [`${SOURCE}/frame/frame.ts`], format: 'iife' }),
]);

rmSync(OUT, { recursive: true, force: true });
mkdirSync(`${OUT}/assets`, { recursive: true });
for (const { path, contents } of page.outputFiles) {
  writeFileSync(path, contents);
  if (/\.(js|css)$/.test(path)) writeFileSync(`${path}.gz`, gzipSync(contents));
}

function urlOf(pattern: RegExp): string {
  const name = page.outputFiles.map(({ path }) => basename(path)).find((each) => pattern.test(each));
  if (!name) throw new Error(`The console's bundle has no file like ${pattern}.`);
  return `${ASSETS_URL}/${name}`;
}

writePage('index.html', { script: urlOf(/^main-.*\.js$/), styles: urlOf(/^index-.*\.css$/), icon: urlOf(/^icon-/) });
writePage('frame/frame.html', { script: frame.outputFiles.map(({ text }) => text).join('') });
const licences = packagesIn([page.metafile, frame.metafile]).map(licenceOf);
writeFileSync(`${OUT}/licenses.txt`, licences.join(`\n${'-'.repeat(80)}\n\n`));

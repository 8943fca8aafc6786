// Transforms the files named in its arguments, one by one. Bundling would make `__filename` and `require.main` lie.
'use strict';

const { mkdirSync, readFileSync, writeFileSync } = require('node:fs');
const { dirname, resolve } = require('node:path');
const { builtPath, loadEsbuild, optionsFor } = require('./transform.cjs');

const esbuild = loadEsbuild();
const files = process.argv.slice(2).map((path) => resolve(path));

async function transformAll(asCommonJs) {
  const results = await Promise.all(
    files.map((file) => esbuild.transform(readFileSync(file), optionsFor(file, asCommonJs)).catch((error) => error)),
  );
  const failures = results.filter((result) => result instanceof Error);
  return { results, errors: failures.flatMap((error) => error.errors ?? [{ text: error.message }]) };
}

async function main() {
  // All get the same format, because a default export means another thing across the two.
  let { results, errors } = await transformAll(!files[0].endsWith('.mts'));
  if (errors.length > 0) ({ results, errors } = await transformAll(false));
  if (errors.length > 0) {
    process.stderr.write((await esbuild.formatMessages(errors, { kind: 'error' })).join(''));
    process.exitCode = 1;
    return;
  }
  for (const [index, file] of files.entries()) {
    mkdirSync(dirname(builtPath(file)), { recursive: true });
    writeFileSync(builtPath(file), results[index].code);
  }
}

main();

// How a TypeScript file becomes JavaScript, for the build and for the loader alike.
'use strict';

const { existsSync, readFileSync } = require('node:fs');

/** An operator's own image may have it among its packages. */
function loadEsbuild() {
  return require(require.resolve('esbuild', { paths: ['/opt/esbuild'] }));
}

/** Where the build leaves the JavaScript for a file, given by its absolute path. */
function builtPath(file) {
  return `/tmp/.build${file}`;
}

/**
 * With `asCommonJs`, imports become require(), as under ts-node, so that `require.main` and `__dirname` work
 * beside them. It fails for code that only an ES module can hold. Without, imports and exports stay as they are.
 */
function optionsFor(file, asCommonJs) {
  const commonJs = file.endsWith('.cts') || (asCommonJs && !file.endsWith('.mts'));
  return {
    loader: file.endsWith('.tsx') ? 'tsx' : 'ts',
    sourcefile: file,
    sourcemap: 'inline',
    sourcesContent: false,
    platform: 'node',
    target: `node${process.versions.node}`,
    charset: 'utf8',
    logLevel: 'silent',
    tsconfigRaw: existsSync('tsconfig.json') ? readFileSync('tsconfig.json', 'utf8') : undefined,
    ...(commonJs && {
      format: 'cjs',
      supported: { 'dynamic-import': false },
      logOverride: { 'empty-import-meta': 'error' },
    }),
  };
}

module.exports = { loadEsbuild, builtPath, optionsFor };

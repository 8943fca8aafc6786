// Lets require() and `import` load TypeScript. It uses the output of build.sh for a file that was built, and transforms
// any other file on demand.
'use strict';

const { existsSync, readFileSync } = require('node:fs');
const { registerHooks } = require('node:module');
const { fileURLToPath } = require('node:url');
const { compileFunction } = require('node:vm');

const BUILD_DIR = '/tmp/.build';
const TYPESCRIPT_EXTENSION = /\.([cm]?ts|tsx)$/;
const NOT_FOUND_CODES = ['MODULE_NOT_FOUND', 'ERR_MODULE_NOT_FOUND', 'ERR_UNSUPPORTED_DIR_IMPORT'];

/** TypeScript lets an import omit the extension, or give the extension that the compiled file would have. */
function alternativesOf(specifier) {
  if (!/^(\.\.?(\/|$)|\/|file:)/.test(specifier)) return [];
  if (/\.[cm]?jsx?$/.test(specifier)) return [specifier.replace(/js(x?)$/, 'ts$1'), specifier.replace(/js$/, 'tsx')];
  return ['.ts', '.tsx', '.js', '/index.ts', '/index.js'].map((suffix) => specifier + suffix);
}

function resolve(specifier, context, next) {
  let notFound;
  for (const candidate of [specifier, ...alternativesOf(specifier)]) {
    try {
      return next(candidate, context);
    } catch (error) {
      // A denied import is no fault of this file's, and these words keep Node from printing the line with the error.
      if (error.code === 'ERR_IMPORT_DENIED') throw error; // node-do-not-add-exception-line
      if (!NOT_FOUND_CODES.includes(error.code)) throw error;
      notFound ??= error;
    }
  }
  throw notFound;
}

function transformNow(file, isRequired) {
  const { spawnSync } = require('node:child_process');
  const transform = (format) =>
    spawnSync('/bin/sh', [`${__dirname}/transform.sh`, format, file], { encoding: 'utf8', maxBuffer: Infinity });
  let result = isRequired ? transform('commonjs') : undefined;
  if (result?.status !== 0) result = transform('unchanged');
  if (result.status !== 0) throw result.error ?? new SyntaxError(result.stderr);
  return result.stdout;
}

/** This follows Node's own rule for a .js file, which is CommonJS if it compiles as CommonJS. */
function formatOf(source) {
  try {
    compileFunction(source, ['exports', 'require', 'module', '__filename', '__dirname']);
    return 'commonjs';
  } catch {
    return 'module';
  }
}

function load(url, context, next) {
  const file = url.startsWith('file:') ? fileURLToPath(url) : '';
  // TypeScript code imports JSON without the `type` attribute that Node requires.
  if (file.endsWith('.json')) return next(url, { ...context, importAttributes: { type: 'json' } });
  const isBuilt = file !== '' && existsSync(BUILD_DIR + file);
  if (!isBuilt && !TYPESCRIPT_EXTENSION.test(file)) return next(url, context);
  const source = isBuilt
    ? readFileSync(BUILD_DIR + file, 'utf8')
    : transformNow(file, [...context.conditions].includes('require'));
  return { source, format: formatOf(source), shortCircuit: true };
}

// An operator's image may have a version of Node that is older than registerHooks.
registerHooks?.({ resolve, load });
process.setSourceMapsEnabled(true);

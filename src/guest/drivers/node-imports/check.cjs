// Refuses the imports of the caller's own code that its key's rules deny. What a library imports is not checked.
// Node loads this file through --require in NODE_OPTIONS, but only for a key that has such rules.
'use strict';

const Module = require('node:module');
const process = require('node:process');
const { DRIVERS_FOLDER, isCalledByLibrary, isLibraryFile } = require('./origins.cjs');
const { Rules } = require('./rules.cjs');

const STACK_FRAME = /^\s+at /;
const LOADER_FRAME = /[( ]node:(?:internal\/|diagnostics_channel:)/;
/** Node's loader has this many frames at most between the code that imports and ours. */
const MAX_LOADER_FRAMES = 30;

let rules = new Rules(process.env.FUMEHOOD_IMPORT_RULES ?? '');

/** Replaces the rules that are in force. An empty text lifts them. */
function enforce(encodedRules) {
  rules = new Rules(encodedRules);
}

function isOwnFile(resolveFile) {
  try {
    const file = resolveFile();
    return /^(?:file:)?\//.test(file) && !isLibraryFile(file);
  } catch {
    return false;
  }
}

/**
 * Returns the words that follow those for the code, or undefined if the caller's code may import the specifier.
 * `resolveFile` returns the path or the URL that it leads to, which NODE_PATH or a workspace can make the caller's own.
 */
function whyDenied(specifier, resolveFile) {
  const denial = rules.findDenial(specifier);
  if (!denial || (denial.pattern.includes('*') && isOwnFile(resolveFile))) return undefined;
  return rules.describeDenial(denial);
}

/** An import declaration has no frame of its own, so `importer` then stands in for one. */
function deniedImportError(message, importer) {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit += MAX_LOADER_FRAMES;
  const error = Object.assign(new Error(message), { code: 'ERR_IMPORT_DENIED' });
  Error.stackTraceLimit = stackTraceLimit;
  dropFrames(error, (frame) => frame.includes(DRIVERS_FOLDER) || LOADER_FRAME.test(frame));
  if (importer && !String(error.stack).includes('\n')) error.stack += `\n    at ${importer}`;
  return error;
}

function dropFrames(error, isDropped) {
  if (typeof error?.stack !== 'string') return;
  const lines = error.stack.split('\n').filter((line) => !(STACK_FRAME.test(line) && isDropped(line)));
  Reflect.set(error, 'stack', lines.join('\n'));
}

/** Calls `proceed`, unless the caller's code is importing a denied module. No error shows this file's frames. */
function checked(specifier, { importer, isFromLibrary, resolveFile }, proceed) {
  try {
    const reason = rules.findDenial(specifier) && !isFromLibrary() && whyDenied(specifier, resolveFile);
    if (reason) throw deniedImportError(`This code ${reason}`, importer);
    return proceed();
  } catch (error) {
    dropFrames(error, (frame) => frame.includes(__dirname));
    // Node prints the line that threw an uncaught error, unless that line has these words.
    throw error; // node-do-not-add-exception-line
  }
}

function resolve(specifier, context, next) {
  const { parentURL = '', conditions } = context;
  // A library may use a require() that was made for the caller's folder, such as the global one.
  const isFromLibrary = () => isLibraryFile(parentURL) || ([...conditions].includes('require') && isCalledByLibrary());
  const proceed = () => next(specifier, context);
  return checked(specifier, { importer: parentURL, isFromLibrary, resolveFile: () => proceed().url }, proceed);
}

/** An operator's image may have a version of Node that is older than registerHooks. This covers require() there. */
function wrapRequire() {
  const { require: originalRequire } = Module.prototype;
  Module.prototype.require = function require(specifier) {
    const isFromLibrary = () => isLibraryFile(this?.filename ?? '') || isCalledByLibrary();
    checked(specifier, { isFromLibrary, resolveFile: () => Module._resolveFilename(specifier, this) }, () => {});
    return originalRequire.call(this, specifier);
  };
}

function wrapGetBuiltinModule() {
  const original = process.getBuiltinModule;
  process.getBuiltinModule = (specifier) =>
    checked(specifier, { isFromLibrary: isCalledByLibrary, resolveFile: () => '' }, () => original(specifier));
}

if (Module.registerHooks) Module.registerHooks({ resolve });
else wrapRequire();
if (process.getBuiltinModule) wrapGetBuiltinModule();

module.exports = { deniedImportError, enforce, whyDenied };

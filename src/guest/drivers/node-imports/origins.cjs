// Tells the caller's code from a library's, by where its file is.
'use strict';

const { dirname } = require('node:path');

// A cell's own declarations may replace the global of this name.
const { Error: NativeError } = globalThis;

const DRIVERS_FOLDER = `${dirname(__dirname)}/`;
/** Many Dockerfiles put the project in /usr/src. Corepack keeps package managers in a folder of its own. */
const LIBRARY_PATH =
  /^\/(?:usr(?!\/src\/)|opt|etc|bin|lib)\/|\/(?:node_modules|site-packages|dist-packages|node\/corepack)\//;
const MAX_FRAMES = 50;

/** Takes a path or a URL. A built-in module counts as a library. */
function isLibraryFile(file) {
  const path = file.replace(/^file:\/\//, '');
  return path.startsWith('node:') || path.startsWith(DRIVERS_FOLDER) || LIBRARY_PATH.test(path);
}

function callSites() {
  const { prepareStackTrace, stackTraceLimit } = NativeError;
  NativeError.prepareStackTrace = (_error, sites) => sites;
  NativeError.stackTraceLimit = MAX_FRAMES;
  const { stack } = new NativeError();
  NativeError.prepareStackTrace = prepareStackTrace;
  NativeError.stackTraceLimit = stackTraceLimit;
  return typeof stack === 'string' ? [] : stack;
}

/**
 * Says whether the nearest code on the stack is a library's. Code from a string belongs to whoever runs it. If the stack
 * has no code but Node's own, as when it prepares for `node -e`, that counts as a library.
 */
function isCalledByLibrary() {
  const sites = callSites();
  const files = sites.map((site) => site.getFileName());
  const file = files.find((each) => each && !each.startsWith('node:') && !each.startsWith(DRIVERS_FOLDER));
  return file === undefined ? !sites.some((site) => site.isEval()) : isLibraryFile(file);
}

module.exports = { DRIVERS_FOLDER, isCalledByLibrary, isLibraryFile };

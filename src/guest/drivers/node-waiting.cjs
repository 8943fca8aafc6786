// Pauses `node main.js` before it opens main.js, so that Node can be started before the program arrives. Afterwards it
// removes every trace of itself.
//
// The worker resumes it by writing NUL-separated fields to GATE_FD: the number of arguments, the arguments, and then a
// NAME=value pair for each variable.
'use strict';

const fs = require('node:fs');

const GATE_FD = 3;
const READY_FD = 4;
const OWN_OPTION = ` --require=${__filename}`;

function waitForProgram() {
  process.env.NODE_OPTIONS = process.env.NODE_OPTIONS.slice(0, -OWN_OPTION.length);
  // Node creates these streams at their first use, which takes longer than all the rest of a short program.
  process.stdout;
  process.stderr;

  fs.writeSync(READY_FD, 'ready');
  fs.closeSync(READY_FD);
  const [argumentCount, ...fields] = fs.readFileSync(GATE_FD, 'utf8').split('\0');
  fs.closeSync(GATE_FD);
  process.argv.push(...fields.splice(0, Number(argumentCount)));
  for (const variable of fields) {
    const equals = variable.indexOf('=');
    process.env[variable.slice(0, equals)] = variable.slice(equals + 1);
  }
}

// A worker thread loads this file again, from the options that Node read before NODE_OPTIONS was restored. It must not
// wait a second time.
if (process.env.NODE_OPTIONS?.endsWith(OWN_OPTION)) waitForProgram();
// The key's rules for imports came with the program, too late for Node to load their check from NODE_OPTIONS.
if (process.env.FUMEHOOD_IMPORT_RULES) require('./node-imports/check.cjs');
delete require.cache[__filename];

// A busy loop never gets to a signal handler, so a second thread stops it, as a debugger would. vm's breakOnSigint
// would cover only the code before the first await. Node gives a thread no signals, so a shell in our process group
// hears SIGINT for it.
'use strict';

const process = require('node:process');
const { Worker, parentPort, workerData } = require('node:worker_threads');

/** For the main thread to answer by itself. */
const PATIENCE_MS = 100;
/** Prints a line when it is ready, and one for each interrupt. It ends with its stdin. */
const LISTENER = `trap 'echo; again=1' INT; again=1; echo; while [ "$again" ]; do again=; read -r _; done`;

/** Resolves once an interrupt would be heard. */
function watchForInterrupts(onInterrupt) {
  const answered = new Int32Array(new SharedArrayBuffer(4));
  let isWatched = true;
  // If the watcher is lost, only a busy loop is beyond an interrupt.
  process.on('SIGINT', () => isWatched || onInterrupt());
  // Without the sandbox's own options, and without streams that would be piped into ours.
  const watcher = new Worker(__filename, { workerData: answered, env: {}, execArgv: [], stdout: true, stderr: true });
  return new Promise((resolve) => {
    watcher.on('error', () => {});
    watcher.on('exit', () => {
      isWatched = false;
      resolve();
    });
    watcher.on('message', (message) => {
      if (message === 'ready') return resolve();
      Atomics.store(answered, 0, 1);
      Atomics.notify(answered, 0);
      return onInterrupt();
    });
  });
}

function watch(answered) {
  const interrupt = () => {
    Atomics.store(answered, 0, 0);
    parentPort.postMessage('interrupt');
    if (Atomics.wait(answered, 0, 0, PATIENCE_MS) !== 'timed-out') return;
    const session = new (require('node:inspector').Session)();
    session.connectToMainThread();
    session.post('Runtime.terminateExecution', () => session.disconnect());
  };
  const { stdout } = require('node:child_process').spawn('/bin/sh', ['-c', LISTENER]);
  stdout.once('data', () => {
    stdout.on('data', interrupt);
    parentPort.postMessage('ready');
  });
}

if (parentPort) watch(workerData);
module.exports = { watchForInterrupts };

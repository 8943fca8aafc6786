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

/** Counters that the main thread raises: the signals that it has handled, and the pings that it has answered. */
const [HANDLED, ANSWERED] = [0, 1];

/** Resolves once a busy loop can be stopped, or it is known that none can. */
function watchForInterrupts(onInterrupt) {
  const counters = new Int32Array(new SharedArrayBuffer(8));
  process.on('SIGINT', () => {
    Atomics.add(counters, HANDLED, 1);
    onInterrupt();
  });
  // Without the sandbox's own options, and without streams that would be piped into ours.
  const watcher = new Worker(__filename, { workerData: counters, env: {}, execArgv: [], stdout: true, stderr: true });
  watcher.on('message', () => {
    Atomics.add(counters, ANSWERED, 1);
    Atomics.notify(counters, ANSWERED);
  });
  return new Promise((resolve) => watcher.once('message', resolve).on('error', resolve).on('exit', resolve));
}

function watch(counters) {
  let heard = 0;
  const answers = () => {
    const answered = Atomics.load(counters, ANSWERED);
    parentPort.postMessage('ping');
    return Atomics.wait(counters, ANSWERED, answered, PATIENCE_MS) !== 'timed-out';
  };
  const onSignal = () => {
    // If the main thread has handled this signal already, what keeps it busy is the next run.
    const isStuck = !answers() && Atomics.load(counters, HANDLED) <= heard;
    // The shell may take two signals for one.
    heard = Math.max(heard + 1, Atomics.load(counters, HANDLED));
    if (!isStuck) return;
    const session = new (require('node:inspector').Session)();
    session.connectToMainThread();
    session.post('Runtime.terminateExecution', () => session.disconnect());
  };
  const { stdout } = require('node:child_process').spawn('/bin/sh', ['-c', LISTENER]);
  stdout.once('data', () => {
    stdout.on('data', onSignal);
    parentPort.postMessage('ready');
  });
}

if (parentPort) watch(workerData);
module.exports = { watchForInterrupts };

// The main loop of a JavaScript or TypeScript context. It runs one cell at a time, and reports the outcome as records.
'use strict';

// These are imported because a cell's own declarations may replace the globals of the same names.
const process = require('node:process');
const { setImmediate } = require('node:timers');
const { errorRecord, resultRecord } = require('./records.cjs');
const { watchForInterrupts } = require('./interrupts.cjs');
const { readRequests } = require('./requests.cjs');

const INTERRUPTED = {
  type: 'error',
  name: 'Interrupted',
  value: 'The run was interrupted.',
  traceback: 'Interrupted: The run was interrupted.',
};

class Kernel {
  #out;
  #err;
  #evaluator;
  /** This function ends the current run with a record. It is undefined between runs. */
  #finish;

  constructor(out, err, evaluator) {
    this.#out = out;
    this.#err = err;
    this.#evaluator = evaluator;
  }

  async serve() {
    this.#out.takeOver(process.stdout);
    this.#err.takeOver(process.stderr);
    // An uncaught error may come from an earlier run's timer, so it is printed and does not end the current run.
    const report = (error) => process.stderr.write(`Uncaught ${this.#describe(error).traceback}\n`);
    process.on('uncaughtException', report).on('unhandledRejection', report);
    await watchForInterrupts(() => this.#finish?.(INTERRUPTED));
    readRequests((request) => this.#run(request));
    this.#out.send({ type: 'ready' });
  }

  async #run({ code, env, count }) {
    const restore = setVariables(env);
    const finish = (record) => {
      // An interrupted run may still complete later, and must not be reported twice.
      if (this.#finish !== finish) return;
      this.#finish = undefined;
      restore();
      if (record) this.#out.send(record);
      this.#out.send({ type: 'end' });
      this.#err.send({ type: 'end' });
    };
    this.#finish = finish;
    this.#out.send({ type: 'begin' });
    let record;
    try {
      const value = await this.#evaluator.evaluate(code, count, env);
      if (value !== undefined) record = resultRecord(value);
    } catch (error) {
      record = this.#describe(error);
    }
    // Finish only after the callbacks of the promises that the cell left behind have had a chance to run.
    setImmediate(finish, record);
  }

  #describe(error) {
    return errorRecord(error, (stack) => this.#evaluator.withOriginalLines(stack));
  }
}

/** Sets environment variables for one run, and returns a function that restores the previous values. */
function setVariables(env) {
  const before = Object.keys(env).map((name) => [name, process.env[name]]);
  Object.assign(process.env, env);
  return () => {
    for (const [name, value] of before) {
      if (value === undefined) delete process.env[name];
      else process.env[name] = value;
    }
  };
}

module.exports = { Kernel };

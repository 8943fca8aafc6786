// Node loads this file before every JavaScript program, through --require in NODE_OPTIONS.
'use strict';

// When a pipe is full, Node queues the output, and loses it at process.exit() or in a loop that never yields. A write
// to a terminal would have blocked instead, so make these streams block too.
for (const name of ['stdout', 'stderr']) {
  const property = Object.getOwnPropertyDescriptor(process, name);
  if (!property?.get) continue;
  Object.defineProperty(process, name, {
    ...property,
    get() {
      const stream = property.get.call(process);
      stream._handle?.setBlocking?.(true);
      Object.defineProperty(process, name, property);
      return stream;
    },
  });
}

// Programs pass these options on to worker threads, which refuse the one that sets our size for the stack.
process.execArgv = process.execArgv.filter((option) => !option.startsWith('--stack-size='));

// Language models mix require() with `import` or a top-level await. Those make the file an ES module, in which Node
// provides no require(), so provide a global one.
if (!('require' in globalThis)) {
  const define = (value) => Object.defineProperty(globalThis, 'require', { value, writable: true, configurable: true });
  const mainPath = process.argv[1]?.startsWith('/') ? process.argv[1] : '/tmp/work/';
  Object.defineProperty(globalThis, 'require', {
    configurable: true,
    get: () => define(require('node:module').createRequire(mainPath)).require,
    set: define,
  });
}

// The loader is also needed when a request's `command` or another program starts a TypeScript file, as `node --test`
// does.
if (/\.([cm]?ts|tsx)$/.test(process.argv[1] ?? '')) require('./typescript/loader.cjs');

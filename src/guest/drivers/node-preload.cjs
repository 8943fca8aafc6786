// Loaded before every JavaScript program.
'use strict';

// Node queues what a full pipe won't take, and loses it at process.exit() or in a loop that never yields.
// On a terminal it would have blocked, so do that here.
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

// Writes frames between whatever else is written to stdout or stderr.
'use strict';

const { writeSync } = require('node:fs');
const { Buffer } = require('node:buffer');

/** With its header, a frame is under PIPE_BUF, so it is written whole or not at all. */
const PIECE_BYTES = 4000;
const NEVER_SET = new Int32Array(new SharedArrayBuffer(4));

class Channel {
  #fd;
  #marker;

  constructor(fd, marker) {
    this.#fd = fd;
    this.#marker = marker;
  }

  send(record) {
    this.#write(Buffer.from(JSON.stringify(record)), '=[-]');
  }

  /** Node's own writing queues what a full pipe won't take, and is left stuck if an interrupt stops it midway. */
  takeOver(stream) {
    stream._handle?.setBlocking?.(true);
    stream.write = (chunk, ...rest) => {
      this.#write(Buffer.from(chunk, typeof rest[0] === 'string' ? rest[0] : undefined), 'tTTt');
      const done = rest.at(-1);
      if (typeof done === 'function') queueMicrotask(done);
      return true;
    };
  }

  #write(bytes, [whole, first, middle, last]) {
    for (let at = 0; at < bytes.length; at += PIECE_BYTES) {
      const payload = bytes.subarray(at, at + PIECE_BYTES);
      const isLast = at + PIECE_BYTES >= bytes.length;
      const kind = at === 0 ? (isLast ? whole : first) : isLast ? last : middle;
      const header = `\xff${this.#marker}${kind}${payload.length.toString(16).padStart(4, '0')}`;
      this.#writeAll(Buffer.concat([Buffer.from(header, 'latin1'), payload]));
    }
  }

  #writeAll(frame) {
    for (let at = 0; at < frame.length; ) {
      try {
        at += writeSync(this.#fd, frame, at);
      } catch (error) {
        // A child may make the pipe non-blocking for all who share it.
        if (error.code !== 'EAGAIN') throw error;
        Atomics.wait(NEVER_SET, 0, 0, 2);
      }
    }
  }
}

module.exports = { Channel };

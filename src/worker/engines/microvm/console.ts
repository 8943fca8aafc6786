// Keeps the end of what a VM has written to its console. A sound VM writes only its container's report, as it ends.
import type { Readable } from 'node:stream';
import { type ContainerReport, parseReport } from '../bubblewrap/spawner.js';

const KEPT_CHARACTERS = 16 * 1024;
/** A panic takes a few KiB. */
const MAX_BYTES = 1024 * 1024;
const MAX_SUMMARY_CHARACTERS = 1000;
/** These lines say why a VM ended: our programs' own failures, and the kernel's verdict. */
const TELLING_LINE = /could not |Kernel panic|^init: /;

export class VmConsole {
  /** Resolves when no more can come. */
  readonly closed: Promise<unknown>;
  private tail = '';
  private totalBytes = 0;

  constructor(socket: Readable, onFlood: () => void) {
    this.closed = new Promise((resolve) => socket.once('close', resolve));
    socket.on('data', (chunk: Buffer) => {
      this.tail = (this.tail + chunk.toString('latin1')).slice(-KEPT_CHARACTERS);
      this.totalBytes += chunk.length;
      if (this.totalBytes <= MAX_BYTES) return;
      socket.destroy();
      onFlood();
    });
  }

  /** This is undefined unless the VM's container of this name has ended, and its kernel has outlived it. */
  reportOf(name: string): ContainerReport | undefined {
    return this.lines.map(parseReport).findLast((parsed) => parsed?.name === name)?.report;
  }

  /** The VM wrote this text, so it has only printable characters. */
  get summary(): string {
    const telling = this.lines.filter((line) => TELLING_LINE.test(line));
    return telling.join(' ').slice(0, MAX_SUMMARY_CHARACTERS);
  }

  private get lines(): string[] {
    return this.tail.split('\n').map((line) => line.replace(/[^ -~]/g, ''));
  }
}

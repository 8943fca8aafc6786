// The worker's end of the port on which a VM's first process takes requests. src/guest/native/vm/init.c has their fields.
import { randomBytes, randomUUID } from 'node:crypto';
import type { Duplex } from 'node:stream';
import { encodeFields } from '../../guest-client/protocol.js';
import { EngineError } from '../engine.js';

/** These are the values of `enum init_request`. */
export const INIT_REQUESTS = { makeContainer: 1, setClock: 2, setIdentity: 3, setLimits: 4, endContainer: 5 };
const SEED_BYTES = 32;

export interface InnerLimits {
  /** This file lists the processes of the container's cgroup. */
  processesFile: string;
  /** This list has a path and a value in turn. */
  cgroupWrites: readonly string[];
  /** Each path starts at the guest's folder in /proc. */
  mounts: readonly { path: string; sizeBytes: number; inodes: number }[];
}

/** The caller sets each request's deadline. */
export class InitClient {
  private readonly pending: { resolve(): void; reject(error: Error): void }[] = [];

  /** `onViolation` is called if the VM sends anything but answers. */
  constructor(
    private readonly socket: Duplex,
    onViolation: () => void,
  ) {
    socket.on('data', ({ length: answers }: Buffer) => {
      if (answers > this.pending.length) {
        socket.destroy();
        onViolation();
      } else {
        for (const { resolve } of this.pending.splice(0, answers)) resolve();
      }
    });
    socket.on('close', () => this.failAll());
  }

  makeContainer(group: number, folders: readonly string[], variables: Readonly<Record<string, string>>): Promise<void> {
    const assignments = Object.entries(variables).map(([name, value]) => `${name}=${value}`);
    return this.request(encodeFields(INIT_REQUESTS.makeContainer, group, folders, assignments));
  }

  setClock(): Promise<void> {
    const now = Date.now();
    return this.request(encodeFields(INIT_REQUESTS.setClock, Math.floor(now / 1000), (now % 1000) * 1e6));
  }

  setIdentity(): Promise<void> {
    const seed = randomBytes(SEED_BYTES).toString('hex');
    return this.request(encodeFields(INIT_REQUESTS.setIdentity, seed, `${randomUUID()}\n`));
  }

  setLimits({ processesFile, cgroupWrites, mounts }: InnerLimits): Promise<void> {
    const mountFields = mounts.flatMap(({ path, sizeBytes, inodes }) => [path, String(sizeBytes), String(inodes)]);
    return this.request(encodeFields(INIT_REQUESTS.setLimits, processesFile, cgroupWrites, mountFields));
  }

  /** The VM then prints its report, and powers off. */
  endContainer(): Promise<void> {
    return this.request(encodeFields(INIT_REQUESTS.endContainer));
  }

  private request(fields: Buffer): Promise<void> {
    return new Promise((resolve, reject) => {
      this.pending.push({ resolve, reject });
      if (this.socket.destroyed) this.failAll();
      else this.socket.write(Buffer.concat([encodeFields(fields.length), fields]));
    });
  }

  private failAll(): void {
    for (const { reject } of this.pending.splice(0)) reject(new EngineError('The VM has ended.'));
  }
}

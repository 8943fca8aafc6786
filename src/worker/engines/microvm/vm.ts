// One QEMU process: it starts in a jail, and its state can be loaded and saved. Every wait for it has a deadline.
import { closeSync, openSync } from 'node:fs';
import type { Server, Socket } from 'node:net';
import { type Duplex, Readable } from 'node:stream';
import { MB } from '../../../core/contract/disk.js';
import { TIMED_OUT, withIdleTimeout, withTimeout } from '../../../core/system/deadline.js';
import { messageOf } from '../../../core/system/errors.js';
import { listenPrivately } from '../bubblewrap/private-socket.js';
import { EngineError, EngineTimeoutError } from '../engine.js';
import { VmConsole } from './console.js';
import { KVM_DEVICE } from './host-check.js';
import { InitClient } from './init-client.js';
import { Jail, type JailContext, type JailLimits, type JailRequest } from './jail.js';
import { type MachineShape, QEMU_FDS, qemuCommand, type StartMode } from './machine.js';
import { QmpClient } from './qmp.js';
import { awaitTransfer } from './transfer.js';

const STEP_TIMEOUT_MS = 30_000;
const TRANSFER_TIMEOUT_MS = 10 * 60_000;
/** A QEMU that fails has exited, and has said why, within this time. */
const LAST_OUTPUT_MS = 1000;
/** A state has a header for each page, and the devices' states, besides the memory. */
const MAX_STATE_OVERHEAD = { share: 0.01, mb: 16 };
/** By default, QEMU would save no more than 128 MiB a second. */
const MAX_BYTES_PER_SECOND = 2 ** 40;

export interface VmRequest {
  shape: MachineShape;
  limits: JailLimits;
  mode: StartMode;
  diskFile: string;
  /** A VM that is restored has none. */
  memoryFile?: string;
}

export class VirtualMachine {
  /** This is the guest's stream. */
  readonly stream: Duplex;
  readonly init: InitClient;
  readonly qmp: QmpClient;
  readonly console: VmConsole;
  /** While a save is under way, this takes QEMU's connection. */
  private onStateConnection: ((socket: Socket) => void) | undefined;

  private constructor(
    readonly jail: Jail,
    private readonly request: VmRequest,
    private readonly stateListener: Server,
  ) {
    const kill = (): void => jail.kill();
    this.stream = jail.socket(QEMU_FDS.stream);
    this.init = new InitClient(jail.socket(QEMU_FDS.control), kill);
    this.qmp = new QmpClient(jail.socket(QEMU_FDS.monitor), kill);
    this.console = new VmConsole(jail.socket(QEMU_FDS.console), kill);
    this.stream.once('close', () => this.init.endContainer().catch(() => {}));
    stateListener.on('error', kill).on('connection', (socket) => {
      const take = this.onStateConnection;
      this.onStateConnection = undefined;
      socket.on('error', () => {});
      if (take) return take(socket);
      socket.destroy();
      kill();
    });
  }

  /** A VM that does not boot waits for `loadState`. */
  static async launch(context: JailContext, request: VmRequest): Promise<VirtualMachine> {
    const { shape, limits, mode, diskFile, memoryFile } = request;
    const memory = memoryFile && { memory: { path: memoryFile, isWritable: mode === 'boot' } };
    const files: JailRequest['files'] = { disk: { path: diskFile }, ...memory };
    const { listener, socketFd } = await listenPrivately();
    const opened = [socketFd];
    try {
      if (context.host.accelerator === 'kvm') opened.push(openSync(KVM_DEVICE, 'r+'));
      const descriptors = [...Array<'pipe'>(QEMU_FDS.outgoingState - QEMU_FDS.stream).fill('pipe'), ...opened];
      const argv = qemuCommand(context.host, shape, mode);
      const jail = await Jail.start(context, { argv, limits, maxFileBytes: shape.ramMb * MB, files, descriptors });
      return new VirtualMachine(jail, request, listener);
    } catch (error) {
      listener.close();
      throw error;
    } finally {
      for (const fd of opened) closeSync(fd);
    }
  }

  /** `action` completes "The VM could not …". The error has what QEMU and the VM had to say. */
  async step<T>(action: string, work: Promise<T>, timeoutMs: number = STEP_TIMEOUT_MS): Promise<T> {
    const result = await withTimeout(timeoutMs, work).catch(async (error: unknown) => {
      await withTimeout(LAST_OUTPUT_MS, Promise.all([this.jail.exited, this.console.closed]));
      const causes = [messageOf(error), this.jail.log, this.console.summary].join(' ').replace(/\s+/g, ' ');
      throw new EngineError(`The VM could not ${action}. ${causes}`.trim());
    });
    if (result === TIMED_OUT) throw new EngineTimeoutError(`The VM did not ${action} in ${timeoutMs / 1000} s.`);
    return result;
  }

  stop(): Promise<unknown> {
    return this.step('stop', this.qmp.execute('stop'));
  }

  /** The VM's clock stands still while it is stopped. */
  async run(): Promise<void> {
    await this.step('run', this.qmp.execute('cont'));
    await this.step('set its clock', this.init.setClock());
  }

  /** The VM stays stopped. An error of `state` itself is thrown as it is. */
  async loadState(state: AsyncIterable<Buffer>): Promise<void> {
    const { qmp, jail, request } = this;
    const uri = `fd:${QEMU_FDS.incomingState}`;
    const listening = [this.leaveMemoryOut(request.mode === 'clone'), qmp.execute('migrate-incoming', { uri })];
    await this.step('start', Promise.all(listening));
    const socket = jail.socket(QEMU_FDS.incomingState);
    const deadline = performance.now() + TRANSFER_TIMEOUT_MS;
    for await (const chunk of state) {
      if (performance.now() > deadline) throw new EngineTimeoutError('The VM did not take its state in time.');
      // A write fails if QEMU has closed its end. Its own verdict, below, says whether it had all that it needed.
      await this.step('take its state', new Promise((resolve) => socket.write(chunk, resolve)));
    }
    socket.end();
    await this.step('load its state', awaitTransfer(this.qmp, STEP_TIMEOUT_MS));
  }

  /** The VM must be stopped, and stays so. One that has booted leaves out its memory, which is in its file. */
  async saveState<T>(write: (state: Readable) => Promise<T>): Promise<T> {
    const connected = new Promise<Socket>((resolve) => {
      this.onStateConnection = resolve;
    });
    const commands = Promise.all([
      this.leaveMemoryOut(this.request.mode === 'boot'),
      this.qmp.execute('migrate-set-parameters', { 'max-bandwidth': MAX_BYTES_PER_SECOND }),
      this.qmp.execute('migrate', { uri: `unix:/proc/self/fd/${QEMU_FDS.outgoingState}` }),
    ]);
    try {
      const [socket] = await this.step('begin to save its state', Promise.all([connected, commands]));
      return await write(Readable.from(this.readState(socket), { objectMode: false }));
    } finally {
      this.onStateConnection = undefined;
      void connected.then((socket) => socket.destroy());
      // QEMU can't run the VM again before it has noticed that a save was broken off.
      await this.step(
        'end a save',
        awaitTransfer(this.qmp, STEP_TIMEOUT_MS).catch(() => {}),
      );
    }
  }

  destroy(): Promise<void> {
    this.stateListener.close();
    return this.jail.destroy();
  }

  private async *readState(socket: Socket): AsyncGenerator<Buffer> {
    const maxBytes = (this.request.shape.ramMb * (1 + MAX_STATE_OVERHEAD.share) + MAX_STATE_OVERHEAD.mb) * MB;
    const deadline = performance.now() + TRANSFER_TIMEOUT_MS;
    const tooSlow = (): Error => new EngineTimeoutError('The VM did not save its state in time.');
    let bytes = 0;
    for await (const chunk of withIdleTimeout<Buffer>(socket, STEP_TIMEOUT_MS, tooSlow)) {
      bytes += chunk.length;
      if (bytes > maxBytes) throw new EngineError("The VM's state is larger than its memory.");
      if (performance.now() > deadline) throw tooSlow();
      yield chunk;
    }
    await this.step('save its state', awaitTransfer(this.qmp, STEP_TIMEOUT_MS));
  }

  /** QEMU then leaves out of a state any memory that it shares with a file. Both ends of a state must agree on that. */
  private leaveMemoryOut(state: boolean): Promise<unknown> {
    return this.qmp.execute('migrate-set-capabilities', { capabilities: [{ capability: 'x-ignore-shared', state }] });
  }
}

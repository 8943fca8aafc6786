// What a call can do in a live sandbox: its files, commands, watchers, code contexts and ports.
// This class knows nothing of Redis, the container engine or any wire format.
import type { Duplex } from 'node:stream';
import { sandboxHomeOf } from '../../core/config/built-template.js';
import type { Policy } from '../../core/config/policy.js';
import type { Template } from '../../core/config/template.js';
import type { RunEvent } from '../../core/contract/run-event.js';
import { SANDBOX_HOME, SandboxError, type SandboxSize } from '../../core/contract/sandbox.js';
import { ImportRules } from '../../core/policy/imports/rules.js';
import type { GuestClient } from '../guest-client/guest.js';
import { SIGINT, SIGKILL } from '../guest-client/linux.js';
import type { LiveProcess } from '../guest-client/live-process.js';
import { cellVariablesWithImportCheck } from '../import-check.js';
import { runStartCommand, writeTemplateFiles } from './apply-template.js';
import type { CommandGate } from './asking/command-gate.js';
import type { BufferQuota } from './buffer-quota.js';
import { SandboxCommands } from './commands/commands.js';
import { CommandTimeouts } from './commands/timeouts.js';
import { CodeContexts } from './contexts/contexts.js';
import type { KernelProcess, StartKernel } from './contexts/kernel-process.js';
import type { CellRequest } from './contexts/requests.js';
import { defaultEnvironment } from './environment.js';
import { isSyscallError, toPathError } from './errors.js';
import { SandboxFiles } from './files/files.js';
import { PathGuard } from './files/path-guard.js';
import { FolderWatchers } from './files/watchers.js';
import { withHints } from './hints/collector.js';
import type { HintContext } from './hints/messages.js';
import type { SandboxNotices } from './hints/notices.js';
import type { SandboxLifecycle } from './lifecycle.js';
import type { SandboxNetwork } from './network.js';
import { type ActivityReading, readMemoryAndCpu, UsageLog } from './usage.js';

export interface SandboxOptions extends Pick<HintContext, 'folders' | 'findTemplateWith' | 'notices'> {
  guest: GuestClient;
  lifecycle: SandboxLifecycle;
  template: Template;
  size: SandboxSize;
  env: Readonly<Record<string, string>>;
  network: SandboxNetwork;
  commandGate: CommandGate;
  /** Returns the current policy of the sandbox's API key, which can change while the sandbox runs. */
  policy(): Policy;
  bufferQuota: BufferQuota;
}

/** Lets code contexts start their kernels as processes of the sandbox that are not listed among its commands. */
export function kernelStarter(commands: SandboxCommands, guest: GuestClient): StartKernel {
  return async (command) => toKernelProcess(await commands.startUnlisted(command, { checksImports: true }), guest);
}

export function toKernelProcess(process: LiveProcess, guest: GuestClient): KernelProcess {
  return {
    ...process,
    signal: (name) => process.signal(name === 'SIGINT' ? SIGINT : SIGKILL),
    wasFrozenWithin: (ms) => guest.wasStoppedWithin(ms),
  };
}

export class Sandbox {
  readonly lifecycle: SandboxLifecycle;
  readonly bufferQuota: BufferQuota;
  readonly network: SandboxNetwork;
  readonly files: SandboxFiles;
  readonly commands: SandboxCommands;
  readonly watchers: FolderWatchers;
  readonly contexts: CodeContexts;
  readonly usage: UsageLog;
  readonly notices: SandboxNotices;
  /** Returns the variables that a process gets if it starts now. */
  readonly env: () => Record<string, string>;
  private readonly guest: GuestClient;
  private readonly template: Template;
  private readonly startEnv: () => Record<string, string>;
  private readonly importRules: () => ImportRules | undefined;
  private readonly timeouts: CommandTimeouts;
  private readonly hints: HintContext;

  constructor(
    readonly id: string,
    options: SandboxOptions,
  ) {
    const { guest, lifecycle, template, size, folders, env, network, notices, policy, bufferQuota } = options;
    const { findTemplateWith } = options;
    const home = template.tree ? sandboxHomeOf(template.tree.image, template.root) : SANDBOX_HOME;
    const defaultEnv = { ...defaultEnvironment(size, template.root), HOME: home };
    const workdir = template.tree?.image.workdir ?? SANDBOX_HOME;
    this.env = () => ({ ...defaultEnv, ...template.env, ...network.env, ...env });
    this.startEnv = () => (template.tree ? { ...template.startEnv, ...network.env, ...env } : {});
    this.importRules = () => ImportRules.of(policy().imports);
    this.timeouts = new CommandTimeouts(guest);
    this.hints = {
      template: template.name,
      hasRoot: template.root,
      size,
      folders,
      network,
      notices,
      timeouts: this.timeouts,
      findTemplateWith,
    };
    this.notices = notices;
    this.guest = guest;
    this.template = template;
    this.lifecycle = lifecycle;
    this.bufferQuota = bufferQuota;
    this.network = network;
    this.files = new SandboxFiles(guest, new PathGuard(guest, () => policy().paths, home), { home, workdir });
    this.commands = new SandboxCommands(guest, this.files, {
      env: this.env,
      gate: options.commandGate,
      importRules: this.importRules,
      pids: size.pids,
      bufferQuota,
      flushEgressLog: () => network.flushLog(),
      hints: this.hints,
      timeouts: this.timeouts,
    });
    this.watchers = new FolderWatchers(guest, this.files);
    this.usage = new UsageLog(guest, size, folders);
    this.contexts = new CodeContexts(kernelStarter(this.commands, guest), workdir);
  }

  writeTemplateFiles(): Promise<void> {
    return writeTemplateFiles(this.guest, this.template);
  }

  runStartCommand(): Promise<void> {
    return runStartCommand(this.guest, this.commands, this.template, this.startEnv());
  }

  /** Starts Python's kernel early, if the template asks for that. Calls need not wait, and it never rejects. */
  async warmUp(): Promise<void> {
    if (this.template.warmsContext) await this.contexts.warmUp('python');
  }

  /** Runs a cell of code, as `CodeContexts.run` does, and explains any of the sandbox's limits that it meets. */
  runCode(request: CellRequest, signal: AbortSignal): AsyncIterable<RunEvent> {
    const env = this.cellVariables(request.env ?? {});
    return withHints(this.contexts.run({ ...request, env }, signal), this.hints);
  }

  /** Returns the variables to lay over a kernel's own, so that the key's rules for imports still apply. */
  cellVariables(env: Readonly<Record<string, string>>): Readonly<Record<string, string>> {
    return cellVariablesWithImportCheck(env, this.importRules());
  }

  async readActivity(): Promise<ActivityReading> {
    const [memoryAndCpu, processes = Infinity] = await Promise.all([
      readMemoryAndCpu(this.guest),
      this.commands.countProcesses(),
    ]);
    // The guest itself is one process, and kernels that only wait for code do not count either.
    return { ...memoryAndCpu, hasProcesses: processes > 1 + this.contexts.idleKernels };
  }

  /** Opens a connection to a server that listens inside the sandbox. */
  connect(port: number): Promise<Duplex> {
    return this.guest.tunnel(port).catch((error: unknown) => {
      if (isSyscallError(error, 'ECONNREFUSED')) {
        const why = this.timeouts.explainClosedPort(port) ?? '';
        const message = `The sandbox is running, but nothing listens on its port ${port}. ${why}`;
        throw new SandboxError('unavailable', message.trim());
      }
      return toPathError(`port ${port}`)(error);
    });
  }
}

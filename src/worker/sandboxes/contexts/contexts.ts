import { type RunEvent, serviceErrorEvent } from '../../../core/contract/run-event.js';
import { SANDBOX_HOME } from '../../../core/contract/sandbox.js';
import { CodeContext } from './context.js';
import { ContextError } from './context-error.js';
import type { SavedKernel } from './kernel.js';
import type { KernelProcess, StartKernel } from './kernel-process.js';
import { findKernelLanguage, type KernelLanguage, type KernelLanguageName, unsupportedLanguage } from './languages.js';
import { CONTEXT_LIMITS, MAX_QUOTED_CHARS } from './limits.js';
import { type CellRequest, validateCell, validateCwd } from './requests.js';
import { UnbufferedChannel } from './unbuffered-channel.js';

const DEFAULT_LANGUAGE = 'python';

export interface ContextInfo {
  id: string;
  language: KernelLanguageName;
  cwd: string;
}

/** This is saved with a sandbox's memory, for each context. */
export interface SavedContext extends ContextInfo {
  isDefault: boolean;
  kernel?: SavedKernel | undefined;
  untoldLoss?: string | undefined;
}

/**
 * The code contexts of one sandbox. A context runs cells of code in a kernel, which is an interpreter that keeps its
 * state from one cell to the next. Every refusal is a ContextError.
 */
export class CodeContexts {
  private readonly byId = new Map<string, CodeContext>();
  private readonly defaults = new Map<KernelLanguageName, CodeContext>();
  private isClosed = false;

  constructor(
    private readonly startKernel: StartKernel,
    private readonly workdir: string = SANDBOX_HOME,
  ) {
    for (const name of ['python', 'javascript']) this.defaultFor(requireLanguage(name));
  }

  /** Counts the kernels that are alive and have no code to run. */
  get idleKernels(): number {
    return [...this.byId.values()].filter(({ hasIdleKernel }) => hasIdleKernel).length;
  }

  /** Lists the contexts, oldest first. */
  list(): ContextInfo[] {
    return [...this.byId.values()].map(infoOf);
  }

  describe(quiescedAt: number): SavedContext[] {
    return [...this.byId.values()].map((context) => ({
      ...infoOf(context),
      isDefault: this.defaults.get(context.language.name) === context,
      kernel: context.describeKernel(quiescedAt),
      untoldLoss: context.untoldLoss,
    }));
  }

  /** Replaces the contexts, none of which may have been used, with those that were saved with the sandbox's memory. */
  adopt(saved: readonly SavedContext[], processOf: (kernel: SavedKernel) => KernelProcess): void {
    this.byId.clear();
    this.defaults.clear();
    for (const { id, language, cwd, isDefault, kernel, untoldLoss } of saved) {
      const context = this.add(requireLanguage(language), cwd, id);
      context.savedLoss = untoldLoss;
      if (isDefault) this.defaults.set(language, context);
      if (kernel) context.adoptKernel(kernel, processOf(kernel));
    }
  }

  /** Resolves when the new context's kernel is ready, so that a bad cwd is known at once. */
  async create(options: { language?: string | undefined; cwd?: string | undefined } = {}): Promise<ContextInfo> {
    const language = requireLanguage(options.language ?? DEFAULT_LANGUAGE);
    const cwd = validateCwd(options.cwd ?? this.workdir);
    if (this.byId.size - this.defaults.size >= CONTEXT_LIMITS.contexts) {
      throw new ContextError(
        'too_many_contexts',
        `${CONTEXT_LIMITS.contexts} contexts have been created. Remove one first.`,
      );
    }
    const context = this.add(language, cwd);
    try {
      await context.start();
    } catch (error) {
      this.drop(context, 'the context could not start');
      throw error;
    }
    return infoOf(context);
  }

  /** The run under way ends with an error, and the queued runs go to the new kernel. */
  async restart(id: string): Promise<void> {
    await this.find(id).restart();
  }

  /** A language whose default context is removed gets a new one at its next run. */
  remove(id: string): void {
    this.drop(this.find(id), 'the context was removed');
  }

  async warmUp(language: string): Promise<void> {
    try {
      await this.defaultFor(requireLanguage(language)).start();
    } catch {
      // The first run tries again, and can report the failure to its caller.
    }
  }

  close(): void {
    this.isClosed = true;
    for (const context of this.byId.values()) this.drop(context, 'the sandbox was closed');
  }

  /**
   * A refusal is thrown by this call, before any event. The run joins its queue when the iteration begins.
   * On an abort, the iteration ends at once, with no error.
   */
  run(request: CellRequest, signal: AbortSignal): AsyncIterable<RunEvent> {
    const cell = validateCell(request);
    const { contextId, language: name = DEFAULT_LANGUAGE } = request;
    const language = findKernelLanguage(name);
    let context: CodeContext | undefined;
    if (contextId !== undefined) context = this.find(contextId);
    else if (language) context = this.defaultFor(language);
    return {
      [Symbol.asyncIterator]: (): AsyncIterator<RunEvent> => {
        const events = new UnbufferedChannel<RunEvent>(signal);
        if (signal.aborted) return events;
        if (context) context.enqueue(cell, events);
        else events.end(serviceErrorEvent('UnsupportedLanguage', unsupportedLanguage(name)));
        return events;
      },
    };
  }

  private find(id: string): CodeContext {
    const context = this.byId.get(id);
    if (context) return context;
    const quotedId = JSON.stringify(id.slice(0, MAX_QUOTED_CHARS));
    throw new ContextError('unknown_context', `There is no context ${quotedId}.`);
  }

  private defaultFor(language: KernelLanguage): CodeContext {
    const context = this.defaults.get(language.name) ?? this.add(language, this.workdir);
    this.defaults.set(language.name, context);
    return context;
  }

  private add(language: KernelLanguage, cwd: string, id?: string): CodeContext {
    if (this.isClosed) throw new ContextError('closed', 'The sandbox was closed.');
    const context = new CodeContext(this.startKernel, language, cwd, id);
    this.byId.set(context.id, context);
    return context;
  }

  private drop(context: CodeContext, cause: string): void {
    this.byId.delete(context.id);
    if (this.defaults.get(context.language.name) === context) this.defaults.delete(context.language.name);
    context.close(cause);
  }
}

function requireLanguage(name: string): KernelLanguage {
  const language = findKernelLanguage(name);
  if (!language) throw new ContextError('unsupported_language', unsupportedLanguage(name));
  return language;
}

function infoOf({ id, language, cwd }: CodeContext): ContextInfo {
  return { id, language: language.name, cwd };
}

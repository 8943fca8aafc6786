// The file of a batch's results, and the small file beside it by which an interrupted command carries on.
import { randomUUID } from 'node:crypto';
import { createReadStream, existsSync } from 'node:fs';
import { type FileHandle, open, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { z } from 'zod';
import { OperatorError } from '../../../core/system/errors.js';

const NEWLINE = 0x0a;

const stateSchema = z.object({
  v: z.literal(1),
  /** This is the SHA-256 of the file of executions. */
  inputHash: z.string(),
  /** This is saved before the batch is sent, so a command that never got the answer gets the same batch again. */
  idempotencyKey: z.string(),
  batchId: z.string().optional(),
});
type State = z.infer<typeof stateSchema>;

export class ResultsFile {
  private constructor(
    private readonly path: string,
    private readonly handle: FileHandle,
    readonly state: State,
    /** This is how many results the file has. */
    public count: number,
  ) {}

  static statePathFor(path: string): string {
    return `${path}.state`;
  }

  /** Throws unless `open` would carry on with a batch. A command that is to cancel one must never send another. */
  static async requireUnfinished(path: string, inputHash: string): Promise<void> {
    const state = await readState(ResultsFile.statePathFor(path));
    if (state?.inputHash === inputHash) return;
    throw new OperatorError(
      state
        ? `The file has changed since ${state.batchId ?? 'its batch'} was sent. Put it back as it was, or cancel that batch through the API.`
        : `--cancel is for a batch that was interrupted, and there is none to carry on with for ${path}.`,
    );
  }

  /** Carries on with the results that an interrupted command left, if they are for the same executions. */
  static async open(path: string, inputHash: string, overwrite: boolean): Promise<ResultsFile> {
    const statePath = ResultsFile.statePathFor(path);
    const remedy = 'Give another --out, or --overwrite to start again.';
    const state = await readState(statePath);
    if (state?.inputHash === inputHash) {
      const handle = await open(path, 'a');
      const { count, bytes } = await measureWholeLines(path);
      await handle.truncate(bytes);
      return new ResultsFile(path, handle, state, count);
    }
    if (!overwrite && state)
      throw new OperatorError(`${path} is from an unfinished batch of other executions. ${remedy}`);
    if (!overwrite && existsSync(path)) throw new OperatorError(`${path} exists already. ${remedy}`);
    const file = new ResultsFile(path, await open(path, 'a'), { v: 1, inputHash, idempotencyKey: randomUUID() }, 0);
    await file.saveState();
    return file;
  }

  /** Earlier results are dropped only now, so that a batch which is refused costs none of them. */
  async begin(batchId: string): Promise<void> {
    await this.handle.truncate(0);
    this.count = 0;
    this.state.batchId = batchId;
    await this.saveState();
  }

  async append(result: object): Promise<void> {
    await this.handle.appendFile(`${JSON.stringify(result)}\n`);
    this.count++;
  }

  /** Call this when there is nothing to carry on with. A file with no results is removed. */
  async finish(): Promise<void> {
    await this.handle.sync();
    if ((await this.handle.stat()).size === 0) await rm(this.path);
    await rm(ResultsFile.statePathFor(this.path));
  }

  close(): Promise<void> {
    return this.handle.close();
  }

  private async saveState(): Promise<void> {
    const statePath = ResultsFile.statePathFor(this.path);
    await writeFile(`${statePath}.new`, JSON.stringify(this.state), { flush: true });
    await rename(`${statePath}.new`, statePath);
  }
}

/** Returns undefined if there is no such file, or it is damaged. */
async function readState(path: string): Promise<State | undefined> {
  if (!existsSync(path)) return undefined;
  const text = await readFile(path, 'utf8');
  try {
    return stateSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** A last line with no line break was cut short by the interruption, and does not count. */
async function measureWholeLines(path: string): Promise<{ count: number; bytes: number }> {
  let count = 0;
  let bytes = 0;
  let offset = 0;
  for await (const chunk of createReadStream(path) as AsyncIterable<Buffer>) {
    for (let at = chunk.indexOf(NEWLINE); at !== -1; at = chunk.indexOf(NEWLINE, at + 1)) {
      count++;
      bytes = offset + at + 1;
    }
    offset += chunk.length;
  }
  return { count, bytes };
}

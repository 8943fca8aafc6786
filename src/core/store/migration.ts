// Brings executions of formats 1 and 2 to format 3. Those formats kept all data in Redis, and had no index by status.
// Each execution changes in one script, after its file is in storage, so the migration can be cut off and run again.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import type { ExecutionOutput, ExecutionSpec } from '../contract/execution.js';
import type { ProducedOutput } from '../contract/results.js';
import type { ObjectStore } from '../storage/object-store.js';
import { isOutage } from './errors.js';
import { MAX_INLINE_OUTPUT_BYTES } from './inline-output.js';
import { RECORD_VERSION, redisKeys } from './keyspace.js';
import { loadScript } from './lua-script.js';
import { newObjectKey } from './object-keys.js';
import type { IdentifiedEvent } from './output-file/format.js';
import { writeOutputFile } from './output-file/writer.js';
import { MAX_INLINE_INPUT_BYTES } from './planned-execution.js';
import { withStoreErrors } from './redis.js';

const PAGE_SIZE = 200;
/** Old outputs and events can be large, so they are read in pieces, and no one reply holds up Redis. */
const SLICE_BYTES = 1024 * 1024;
const EVENT_BATCH_SIZE = 16;

/** The part of an execution that must move to storage, or null if none must. */
const partSchema = z.enum(['input', 'output']).nullable();
type Part = NonNullable<z.infer<typeof partSchema>>;

interface OldExecution {
  id: string;
  /** The old index of ended executions names the owner, so it is known even after the record has expired. */
  owner?: string;
}

/** Both fields are absent if the data was no longer in Redis. */
interface CopiedFile {
  file?: string;
  fileBytes?: number;
}

interface MigrateRequest extends OldExecution, CopiedFile {
  part?: Part;
}

const scripts = {
  findOldOpen: loadScript<{ cursor: string; pageSize: number; recordVersion: number }>('migration/find-old-open'),
  migrate: loadScript<
    MigrateRequest & { recordVersion: number; maxInlineInputBytes: number; maxInlineOutputBytes: number }
  >('migration/migrate'),
};

const oldOpenPageSchema = z.tuple([z.string(), z.array(z.string())]);

export class Migration {
  private openCursor = '0';

  constructor(
    private readonly redis: Redis,
    private readonly objects: ObjectStore,
    private readonly onDamaged: (id: string, error: unknown) => void,
  ) {}

  /** Migrates every old execution that exists now, and returns how many there were. */
  async migrateAll(stopping?: AbortSignal): Promise<number> {
    let total = 0;
    do {
      total += await this.migrateOpenPage();
    } while (this.openCursor !== '0' && !stopping?.aborted);
    return total + (await this.migrateEnded(stopping));
  }

  /**
   * Migrates what processes of the earlier release write during a rolling upgrade. It costs little when there is
   * nothing to do, so it can be called often.
   */
  async catchUp(stopping?: AbortSignal): Promise<number> {
    const hasFoundOpen = (await this.migrateOpenPage()) > 0;
    return hasFoundOpen ? this.migrateAll(stopping) : this.migrateEnded(stopping);
  }

  async migrateOne(id: string): Promise<void> {
    const part = partSchema.parse(await this.runMigrateScript({ id }));
    if (part) await this.moveToStorage(id, part);
  }

  private runMigrateScript(request: MigrateRequest): Promise<unknown> {
    return scripts.migrate(this.redis, {
      ...request,
      recordVersion: RECORD_VERSION,
      maxInlineInputBytes: MAX_INLINE_INPUT_BYTES,
      maxInlineOutputBytes: MAX_INLINE_OUTPUT_BYTES,
    });
  }

  private async migrateOpenPage(): Promise<number> {
    const reply = await scripts.findOldOpen(this.redis, {
      cursor: this.openCursor,
      pageSize: PAGE_SIZE,
      recordVersion: RECORD_VERSION,
    });
    const [cursor, ids] = oldOpenPageSchema.parse(reply);
    await this.migrateBatch(ids.map((id) => ({ id })));
    this.openCursor = cursor;
    return ids.length;
  }

  private async migrateEnded(stopping?: AbortSignal): Promise<number> {
    let total = 0;
    while (!stopping?.aborted) {
      const entries = await withStoreErrors(this.redis.zrange(redisKeys.oldExpiries, '0', String(PAGE_SIZE - 1)));
      if (entries.length === 0) break;
      await this.migrateBatch(entries.map(parseOldExpiry));
      await withStoreErrors(this.redis.zrem(redisKeys.oldExpiries, ...entries));
      total += entries.length;
    }
    return total;
  }

  /**
   * Small executions are migrated together, and large ones one at a time. A damaged record does not hold up the rest.
   */
  private async migrateBatch(executions: readonly OldExecution[]): Promise<void> {
    const skipIfDamaged = (id: string, error: unknown): null => {
      if (isOutage(error)) throw error;
      this.onDamaged(id, error);
      return null;
    };
    const replies = await Promise.all(
      executions.map(({ id, owner }) =>
        this.runMigrateScript({ id, owner }).catch((error) => skipIfDamaged(id, error)),
      ),
    );
    for (const [index, { id }] of executions.entries()) {
      const part = partSchema.parse(replies[index]);
      if (part) await this.moveToStorage(id, part).catch((error) => skipIfDamaged(id, error));
    }
  }

  private async moveToStorage(id: string, part: Part): Promise<void> {
    const file = part === 'input' ? await this.storeInput(id) : await this.storeOutput(id);
    const nextPart = partSchema.parse(await this.runMigrateScript({ id, part, ...file }));
    // The script asks for another part if the execution ended while its input was being copied.
    if (nextPart && nextPart !== part) await this.moveToStorage(id, nextPart);
  }

  private async storeInput(id: string): Promise<CopiedFile> {
    const input = await withStoreErrors(this.redis.hgetBuffer(redisKeys.execution(id), 'input'));
    if (!input) return {};
    const file = newObjectKey(id, 'input');
    await this.objects.put(file, input);
    return { file, fileBytes: input.length };
  }

  private async storeOutput(id: string): Promise<CopiedFile> {
    const [specJson, inlineOutput, separateOutputBytes] = await withStoreErrors(
      this.redis.hmget(redisKeys.execution(id), 'header', 'output', 'outputApart'),
    );
    const json = separateOutputBytes
      ? await this.readInSlices(redisKeys.oldExecutionOutput(id), Number(separateOutputBytes))
      : inlineOutput;
    // The execution has expired, or another api has migrated it and left a placeholder that is not JSON.
    if (!specJson || !json?.startsWith('{')) return {};
    const { outputEncoding }: ExecutionSpec = JSON.parse(specJson);
    const events = await this.readEvents(redisKeys.executionEvents(id));
    const content = writeOutputFile(events, withReadableArtifacts(JSON.parse(json)), outputEncoding);
    const file = newObjectKey(id, 'output');
    await this.objects.put(file, content);
    return { file, fileBytes: content.sizeBytes };
  }

  /** Returns undefined if the value is deleted or expires while it is being read. */
  private async readInSlices(key: string, sizeBytes: number): Promise<string | undefined> {
    const slices: Buffer[] = [];
    for (let offset = 0; offset < sizeBytes; offset += SLICE_BYTES) {
      slices.push(await withStoreErrors(this.redis.getrangeBuffer(key, offset, offset + SLICE_BYTES - 1)));
    }
    const whole = Buffer.concat(slices);
    return whole.length === sizeBytes ? whole.toString() : undefined;
  }

  private async readEvents(key: string): Promise<IdentifiedEvent[]> {
    const events: IdentifiedEvent[] = [];
    for (;;) {
      const after = `(${events.at(-1)?.id ?? '0-0'}`;
      const page = await withStoreErrors(this.redis.xrange(key, after, '+', 'COUNT', EVENT_BATCH_SIZE));
      for (const [id, fields] of page) {
        const [, event = '', , data = ''] = fields;
        events.push({ id, event, data: JSON.parse(data) });
      }
      if (page.length < EVENT_BATCH_SIZE) return events;
    }
  }
}

/** An entry has the form "owner:id". */
function parseOldExpiry(entry: string): OldExecution {
  const colon = entry.lastIndexOf(':');
  return { owner: entry.slice(0, colon), id: entry.slice(colon + 1) };
}

function withReadableArtifacts(output: ExecutionOutput): ProducedOutput {
  const artifacts = output.artifacts.map(({ path, sizeBytes, mimeType, content }) => ({
    path,
    sizeBytes,
    mimeType,
    read: async function* (): AsyncGenerator<Buffer> {
      yield Buffer.from(content, 'base64');
    },
  }));
  return { ...output, artifacts };
}

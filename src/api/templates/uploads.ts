// Stores the files that a build's COPY steps need. A caller names each upload by a hash that nobody can check, so every
// key has its own names.
import { policyOf, storedMbOf } from '../../core/config/config.js';
import type { CurrentConfig } from '../../core/config/live-config.js';
import { MAX_BUILD_STEPS } from '../../core/contract/builds.js';
import { MB } from '../../core/contract/disk.js';
import { storedLimitReached } from '../../core/contract/quotas.js';
import { SandboxError } from '../../core/contract/sandbox.js';
import { checkMayBuild } from '../../core/policy/builds.js';
import type { Caller } from '../../core/store/api-keys.js';
import type { TemplateRecord, TemplateRecords } from '../../core/store/template-records.js';
import { withIdleTimeout } from '../../core/system/deadline.js';
import { KeyedLimit } from '../../core/system/keyed-limit.js';
import type { TreeStore } from '../../core/trees/tree-store.js';
import { storeArchive } from './upload-archive.js';

/** Each upload that is being read holds about 20 MiB of buffers. */
const MAX_READING_PER_KEY = 2;
/** The SDKs send all of a build's uploads at once. */
const MAX_UPLOADS_PER_KEY = 2 * MAX_BUILD_STEPS;
const IDLE_TIMEOUT_MS = 60_000;

/** An upload that has stalled would otherwise keep its key's others waiting for ever. */
function untilIdle(archive: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const onIdle = (): Error => new SandboxError('invalid', `The upload sent nothing for ${IDLE_TIMEOUT_MS / 1000} s.`);
  return withIdleTimeout(archive, IDLE_TIMEOUT_MS, onIdle);
}

export class Uploads {
  private readonly byOwner = new KeyedLimit(MAX_READING_PER_KEY, () => undefined);

  constructor(
    private readonly records: TemplateRecords,
    private readonly trees: TreeStore,
    private readonly config: CurrentConfig,
  ) {}

  /** Returns whether the key has such an upload. If so, the template's waiting builds keep it from now on. */
  async keep({ keyName }: Caller, { id }: TemplateRecord, filesHash: string, tree?: string): Promise<boolean> {
    const outcome = await this.records.useUpload(id, filesHash, tree);
    if (outcome === 'held' || outcome === 'absent') return outcome === 'held';
    if (outcome === 'noBuild')
      throw new SandboxError('conflict', 'The template has no build that is waiting for files.');
    if (outcome === 'tooMany')
      throw new SandboxError('invalid', 'The build has more uploads than its steps could use.');
    throw storedLimitReached(outcome, storedMbOf(this.config(), keyName));
  }

  async store(
    caller: Caller,
    template: TemplateRecord,
    filesHash: string,
    archive: AsyncIterable<Buffer>,
  ): Promise<void> {
    const { owner, keyName } = caller;
    if (this.byOwner.countUnder(owner) >= MAX_UPLOADS_PER_KEY) {
      throw new SandboxError('exhausted', `This key may have ${MAX_UPLOADS_PER_KEY} uploads under way.`);
    }
    await this.byOwner.run(owner, async () => {
      const config = this.config();
      const storedMb = storedMbOf(config, keyName);
      checkMayBuild(policyOf(config, keyName));
      // An upload that no build is waiting for is refused before it is read.
      await this.keep(caller, template, filesHash);
      await this.trees.withDraft(owner, storedMb * MB, async (draft) => {
        const checkRoom = (): void => {
          if (draft.bytesLeft <= 0) throw storedLimitReached(draft.room.limit, storedMb);
        };
        checkRoom();
        await storeArchive(draft, untilIdle(archive), { uploadMb: config.builds.uploadMb, checkRoom });
        checkRoom();
        await this.keep(caller, template, filesHash, (await draft.commit({ roots: {} })).id);
      });
    });
  }
}

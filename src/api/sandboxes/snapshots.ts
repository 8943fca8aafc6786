// Makes, finds and deletes snapshots.

import { randomBytes } from 'node:crypto';
import { isReservedName, storedMbOf } from '../../core/config/config.js';
import type { CurrentConfig } from '../../core/config/live-config.js';
import { MB } from '../../core/contract/disk.js';
import { DEFAULT_TAG, type ParsedName, parseOwnName } from '../../core/contract/names.js';
import { quoteForMessage } from '../../core/contract/problems.js';
import { storedLimitReached } from '../../core/contract/quotas.js';
import { SandboxError, sandboxGone } from '../../core/contract/sandbox.js';
import type { Caller } from '../../core/store/api-keys.js';
import type { SnapshotRecord, SnapshotRecords } from '../../core/store/snapshot-records.js';
import type { TemplateRecords } from '../../core/store/template-records.js';
import type { SandboxService } from './sandbox-service.js';

export type FoundSnapshot = Omit<SnapshotRecord, 'createdAt'>;

/** With no tag, a name stands for all of its tags. */
export function hasName({ reference }: Pick<SnapshotRecord, 'reference'>, { name, tag }: ParsedName): boolean {
  return tag === undefined ? reference.startsWith(`${name}:`) : reference === `${name}:${tag}`;
}

export function snapshotIdOf(
  { reference, isNamed }: Pick<SnapshotRecord, 'reference' | 'isNamed'>,
  keyName: string,
): string {
  return isNamed ? `${keyName.toLowerCase()}/${reference}` : reference;
}

export class Snapshots {
  constructor(
    private readonly records: SnapshotRecords,
    private readonly sandboxes: SandboxService,
    private readonly templates: Pick<TemplateRecords, 'findByName'>,
    private readonly config: CurrentConfig,
  ) {}

  /** A snapshot that has the same name and tag is replaced. */
  async create(
    { owner, keyName }: Caller,
    sandboxId: string,
    requestedName: string | undefined,
    requestId: string,
  ): Promise<Pick<SnapshotRecord, 'reference' | 'isNamed'>> {
    const isNamed = requestedName !== undefined;
    const { name, tag = DEFAULT_TAG } = await this.checkName(
      requestedName ?? `snap_${randomBytes(12).toString('hex')}`,
      { owner, keyName },
    );
    const { description } = await this.sandboxes.change(owner, sandboxId, { action: 'save' }, requestId);
    const reference = `${name}:${tag}`;
    const maxSnapshots = this.config().quotas.eachKey.snapshots;
    const storedMb = storedMbOf(this.config(), keyName);
    const { template, image, size } = description;
    const spec = { template, image, size, sandbox: sandboxId, isNamed };
    const outcome = await this.records.create(owner, reference, spec, {
      maxSnapshots,
      storedQuotaBytes: storedMb * MB,
    });
    if (outcome === 'created') return { reference, isNamed };
    if (outcome === 'gone') throw sandboxGone();
    if (outcome !== 'full') throw storedLimitReached(outcome, storedMb);
    throw new SandboxError(
      'exhausted',
      `This key may have ${maxSnapshots} snapshots (quotas.eachKey.snapshots). Delete one first.`,
    );
  }

  /** With no tag, a name stands for its default tag. */
  async find({ owner, keyName }: Caller, text: string): Promise<FoundSnapshot | undefined> {
    const parsed = parseOwnName(text, keyName);
    return parsed && this.records.find(owner, `${parsed.name}:${parsed.tag ?? DEFAULT_TAG}`);
  }

  /** The newest comes first. */
  list(owner: string): Promise<SnapshotRecord[]> {
    return this.records.list(owner);
  }

  /** Returns false if there is no such snapshot. */
  async delete({ owner, keyName }: Caller, text: string): Promise<boolean> {
    const parsed = parseOwnName(text, keyName);
    if (!parsed) return false;
    const named = (await this.list(owner)).filter((snapshot) => hasName(snapshot, parsed));
    const references = named.map(({ reference }) => reference);
    return (await this.records.erase(owner, references)) > 0;
  }

  private async checkName(text: string, { owner, keyName }: Caller): Promise<ParsedName> {
    const parsed = parseOwnName(text, keyName);
    if (!parsed) {
      throw new SandboxError(
        'invalid',
        `name: ${quoteForMessage(text)} is no name for a snapshot. Use up to 128 letters, digits, "-" and "_", and after a colon a tag if you want one.`,
      );
    }
    if (!isReservedName(this.config(), parsed.name) && !(await this.templates.findByName(owner, parsed.name)))
      return parsed;
    throw new SandboxError(
      'invalid',
      `name: a template is called "${parsed.name}". Choose another name for the snapshot.`,
    );
  }
}

// Creates, finds and deletes volumes. volume-content.ts reads and writes their files.
import { randomBytes } from 'node:crypto';
import type { CurrentConfig } from '../../core/config/live-config.js';
import { keyRevoked, quoteForMessage } from '../../core/contract/problems.js';
import { SandboxError, type VolumeMount } from '../../core/contract/sandbox.js';
import type { Caller } from '../../core/store/api-keys.js';
import { type VolumeRecord, type VolumeRecords, volumeNotFound } from '../../core/store/volume-records.js';
import { isSameSecret } from '../../core/system/http.js';

const VOLUME_ID_PATTERN = /^vol_[0-9a-f]{24}$/;

/** To a caller, a volume of another owner looks the same as one that does not exist. */
export class VolumeService {
  constructor(
    private readonly records: VolumeRecords,
    private readonly config: CurrentConfig,
  ) {}

  async create({ owner, keyName }: Caller, name: string): Promise<VolumeRecord> {
    const maxVolumes = this.config().quotas.eachKey.volumes;
    const volume = {
      id: `vol_${randomBytes(12).toString('hex')}`,
      owner,
      name,
      token: randomBytes(32).toString('hex'),
    };
    const outcome = await this.records.create(volume, keyName, maxVolumes);
    if (outcome === 'revoked') throw keyRevoked();
    if (outcome === 'created') return volume;
    if (outcome === 'taken')
      throw new SandboxError('invalid', `name: there is a volume ${quoteForMessage(name)} already.`);
    throw new SandboxError(
      'exhausted',
      `This key may have ${maxVolumes} volumes (quotas.eachKey.volumes). Delete one first.`,
    );
  }

  async list(owner: string): Promise<Pick<VolumeRecord, 'id' | 'name'>[]> {
    const volumes = [...(await this.records.idsByName(owner))].map(([name, id]) => ({ id, name }));
    return volumes.sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  async get(owner: string, id: string): Promise<VolumeRecord> {
    const volume = await this.find(id);
    if (volume?.owner !== owner) throw volumeNotFound();
    return volume;
  }

  async getByToken(id: string, token: string | undefined): Promise<VolumeRecord> {
    const volume = await this.find(id);
    if (volume && isSameSecret(token, volume.token)) return volume;
    throw new SandboxError(
      'unauthenticated',
      "Authorization: this header must be Bearer and the volume's token, and the volume must exist.",
    );
  }

  async delete(owner: string, id: string): Promise<void> {
    const mountCount = VOLUME_ID_PATTERN.test(id) ? await this.records.eraseUnlessMounted(owner, id) : undefined;
    if (mountCount === undefined) throw volumeNotFound();
    if (mountCount === 0) return;
    throw new SandboxError(
      'conflict',
      `The volume is mounted by ${mountCount} running or paused sandboxes. Kill them first.`,
    );
  }

  /** Looks up the volumes that a new sandbox asks for by name. */
  async resolveMounts(owner: string, mounts: readonly Omit<VolumeMount, 'id'>[]): Promise<VolumeMount[] | undefined> {
    if (mounts.length === 0) return undefined;
    const ids = await this.records.idsByName(owner);
    return mounts.map(({ name, path }) => {
      const id = ids.get(name);
      if (!id) throw new SandboxError('invalid', `volumeMounts: there is no volume ${quoteForMessage(name)}.`);
      return { id, name, path };
    });
  }

  private async find(id: string): Promise<VolumeRecord | undefined> {
    return VOLUME_ID_PATTERN.test(id) ? this.records.find(id) : undefined;
  }
}

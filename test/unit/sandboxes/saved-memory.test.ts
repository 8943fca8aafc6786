// The parts of saving a sandbox's memory that need no VM.
import { randomBytes } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { describe, expect, it } from 'vitest';
import { StorageUnavailableError } from '../../../src/core/storage/storage.js';
import { TreeDraft } from '../../../src/core/trees/draft.js';
import { DamagedTreeError } from '../../../src/core/trees/errors.js';
import { TreeReader } from '../../../src/core/trees/reader.js';
import { treeSchema, withMemory } from '../../../src/core/trees/tree.js';
import { CertificateAuthority } from '../../../src/worker/egress/certificate-authority.js';
import { MemoryFormatError } from '../../../src/worker/engines/engine.js';
import { readBlob, writeBlob } from '../../../src/worker/sandboxes/saving/memory/blobs.js';
import { HANDOVER_VERSION } from '../../../src/worker/sandboxes/saving/memory/handover.js';
import { restoreMemory } from '../../../src/worker/sandboxes/saving/memory/restore-memory.js';
import { Sealer } from '../../../src/worker/sandboxes/saving/sealer.js';

const sealer = new Sealer(undefined as never, ['k'.repeat(32)]);
const keys = { sealer, owner: 'ada' };

async function store(chunks: Buffer[], requireRoom = () => {}) {
  const packs = new Map<string, Buffer>();
  const objects = {
    put: async (key: string, bytes: Buffer) => void packs.set(key, Buffer.from(bytes)),
    readInto: async (key: string, offset: number, target: Buffer) => packs.get(key)?.copy(target, 0, offset) ?? 0,
  };
  const records = { openDraft: async () => ({}), commit: async () => {}, closeDraft: async () => {} };
  const draft = await TreeDraft.open(records as never, objects as never, 'ada', undefined);
  try {
    const blob = await writeBlob(draft, chunks, keys, requireRoom);
    await draft.commitCopy({} as never);
    return { blob, packs, objects, reader: new TreeReader(objects as never) };
  } finally {
    await draft.close();
  }
}

describe('a blob', () => {
  it('comes back whole from several packs, none of which shows it, and only for its owner', async () => {
    const noise = randomBytes(9 << 20);
    const { blob, packs, reader } = await store([noise, Buffer.alloc(20 << 20)]);
    expect(blob.packs).toHaveLength(3);
    // gzip stores noise as it is.
    expect(Buffer.concat([...packs.values()]).includes(noise.subarray(100, 132))).toBe(false);
    const bytes = await buffer(readBlob(reader, blob, keys));
    expect(bytes.equals(Buffer.concat([noise, Buffer.alloc(20 << 20)]))).toBe(true);
    await expect(buffer(readBlob(reader, blob, { sealer, owner: 'eve' }))).rejects.toThrow('cannot be decrypted');
  });

  it('is refused if any one byte has changed, even one that gzip ignores', async () => {
    const { blob, packs, reader } = await store([Buffer.from('memory')]);
    const [pack] = packs.values();
    for (let at = 0; at < pack.length; at++) {
      pack[at] ^= 1;
      await expect(buffer(readBlob(reader, blob, keys)), `byte ${at}`).rejects.toThrow(DamagedTreeError);
      pack[at] ^= 1;
    }
  });

  it('stops being written when there is no room', async () => {
    const refuse = () => expect.unreachable('no room');
    await expect(store([randomBytes(1 << 20)], refuse)).rejects.toThrow('no room');
  });
});

describe('a restore', () => {
  async function outcomeOf({
    cause = 'moved',
    handover = {},
    request = {},
    failure = undefined as unknown,
    isOutage = false,
  }) {
    const saved = { version: HANDOVER_VERSION, folders: ['/workspace'], commands: [], contexts: [], ...handover };
    const { blob, reader, objects } = await store([Buffer.from(JSON.stringify(saved))]);
    if (isOutage) objects.readInto = () => Promise.reject(new StorageUnavailableError('unreachable', 'No storage.'));
    const container = { guest: { reattach: async () => new Map() } };
    const outcome = await restoreMemory(
      {
        call: { caller: { owner: 'ada' }, description: { size: {} }, previous: cause ? { cause } : undefined },
        saved: { tree: { memory: { handover: blob, vm: blob } } },
        folders: ['/workspace'],
        volumeFolders: [],
        containers: {
          profile: { vm: {} },
          restore: () => (failure ? Promise.reject(failure) : Promise.resolve(container)),
          destroyAll: async () => {},
        },
        ...request,
      } as never,
      { trees: { reader }, sealer, log: { warn() {} } as never },
    );
    return 'loss' in outcome ? outcome.loss : 'restored';
  }

  it.each([
    [{}, 'restored'],
    [{ cause: 'paused' }, 'restored'],
    [{ cause: '' }, 'restored'],
    [{ cause: 'rebooted' }, undefined],
    [{ cause: 'worker_lost' }, undefined],
    [{ cause: 'vm_failed' }, undefined],
    [{ request: { saved: { tree: {} } } }, 'unsaved'],
    [{ request: { volumeFolders: ['/mnt/new'] } }, 'folders'],
    [{ request: { hasFailedWithMemory: true } }, 'failed'],
    [{ handover: { version: 0 } }, 'software'],
    [{ failure: new MemoryFormatError('processor') }, 'processor'],
    [{ failure: new Error('QEMU has ended.') }, 'failed'],
  ])('with %j has the outcome %s', async (circumstances, expected) => {
    expect(await outcomeOf(circumstances)).toBe(expected);
  });

  it('waits out an outage of storage, and does not give the memory up for it', async () => {
    await expect(outcomeOf({ isOutage: true })).rejects.toMatchObject({ code: 'unavailable' });
  });
});

it("counts a memory's packs among its tree's, and lets go of them with it", () => {
  const files = treeSchema.parse({
    v: 1,
    id: 'a',
    packs: [{ id: 'file', bytes: 2, usedBytes: 1 }],
    index: [],
    roots: {},
  });
  const memoryIn = (id: string) => {
    const blob = (name: string) => ({ packs: [{ id: `${id}-${name}`, bytes: 5 }], sealedKey: '' });
    return { format: { software: '', processor: '', image: '', size: '' }, vm: blob('vm'), handover: blob('handover') };
  };
  const later = withMemory(withMemory(files, memoryIn('old')), memoryIn('new'));
  expect(treeSchema.parse(later).packs.map(({ id }) => id)).toEqual(['file', 'new-vm', 'new-handover']);
  expect(withMemory(later, undefined)).toEqual(files);
});

it("can save a sandbox's certificate authority, and never a worker's", async () => {
  const exported = await (await CertificateAuthority.create({ isExportable: true })).export();
  expect(await (await CertificateAuthority.import(exported)).export()).toEqual(exported);
  await expect((await CertificateAuthority.create()).export()).rejects.toThrow('not extractable');
});

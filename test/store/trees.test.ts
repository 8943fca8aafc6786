// Who may point to stored content, and when it is let go. A stand-in for the guest sends what a real one never would.
import { randomBytes } from 'node:crypto';
import { Readable } from 'node:stream';
import { expect, it } from 'vitest';
import { ObjectStore } from '../../src/core/storage/object-store.js';
import { redisKeys } from '../../src/core/store/keyspace.js';
import type { TreeDraft } from '../../src/core/trees/draft.js';
import { DamagedTreeError, StaleTreeError } from '../../src/core/trees/errors.js';
import {
  BLOCK_BYTES,
  type BlockLocation,
  encodeBlock,
  encodeRecord,
  PACK_BYTES,
  parseBlockLocation,
  payloadOf,
  RecordType,
} from '../../src/core/trees/records.js';
import { TreeStore } from '../../src/core/trees/tree-store.js';
import type { GuestClient } from '../../src/worker/guest-client/guest.js';
import { exportTree } from '../../src/worker/trees/transfer.js';
import { startRedis } from '../support/servers.js';
import { folderStorage } from '../support/storage.js';

const CONTENT = Buffer.alloc(1000, 1);
const SUMMARY = encodeRecord(RecordType.summary, Buffer.alloc(32));

function blockAt(location: BlockLocation, content = Buffer.alloc(0)) {
  const fields = payloadOf(encodeBlock({ ...location, offset: 0n, hash: Buffer.alloc(16) }));
  return encodeRecord(RecordType.block, Buffer.concat([fields, content]));
}

function commitBlock(draft: TreeDraft, location = draft.addContent(CONTENT)) {
  draft.addRecord(blockAt(location));
  return draft.commit({ roots: {} });
}

async function startTrees() {
  const { redis } = await startRedis();
  const trees = new TreeStore(redis, new ObjectStore((await folderStorage()).storage));
  const settle = async () => {
    await trees.records.collect();
    const storedBytes = Number(await redis.hget(redisKeys.usage, 'stored:owner'));
    return { storedBytes, trash: await redis.zrange('fumehood:pack-trash', '0', '-1') };
  };
  return { redis, trees, settle };
}

it('counts a pack once, and keeps it until the last tree that uses it is gone', async () => {
  const { trees, settle } = await startTrees();
  const [first, second] = await Promise.all([1, 2].map(() => trees.openDraft('owner', undefined)));
  const location = first.addContent(CONTENT);
  const tree = await commitBlock(first, location);
  second.reuse(tree.packs);
  const successor = await commitBlock(second, location);
  await first.close();
  const recordBytes = JSON.stringify(successor).length + 512;
  expect(await settle()).toEqual({
    storedBytes: CONTENT.length + successor.index[0].bytes + recordBytes,
    trash: [tree.index[0].id],
  });
  await second.close();
  expect(await settle()).toEqual({ storedBytes: 0, trash: expect.arrayContaining([location.pack]) });
});

it('commits no tree that points to a pack which was let go meanwhile', async () => {
  const { trees, settle } = await startTrees();
  const first = await trees.openDraft('owner', undefined);
  const location = first.addContent(CONTENT);
  const { packs } = await commitBlock(first, location);
  const second = await trees.openDraft('owner', undefined);
  second.reuse(packs);
  await first.close();
  await settle();
  await expect(commitBlock(second, location)).rejects.toThrow(StaleTreeError);
});

it('lets go of what a dead worker had committed, once its draft has expired', async () => {
  const { redis, trees, settle } = await startTrees();
  const draft = await trees.openDraft('owner', undefined);
  await commitBlock(draft);
  expect((await settle()).storedBytes).toBeGreaterThan(CONTENT.length);
  await redis.zadd('fumehood:drafts', 0, draft.id);
  await settle();
  expect((await settle()).storedBytes).toBe(0);
  await expect(commitBlock(draft)).rejects.toThrow(StaleTreeError);
});

const honest = (pack: string, packOffset = 0) => blockAt({ pack, packOffset, length: CONTENT.length }, CONTENT);

it.each<[string, (pack: string) => Buffer[], string | typeof DamagedTreeError]>([
  ['a pack that it was not given', () => [blockAt({ pack: 'ab'.repeat(16), packOffset: 0, length: 1 })], 'in no pack'],
  ['bytes past what it sent', (pack) => [honest(pack), blockAt({ pack, packOffset: 1, length: 1000 })], 'in no pack'],
  ['a false place for its content', (pack) => [honest(pack, 7)], 'not where it was announced'],
  ['more content than it can have', (pack) => [honest(pack), honest(pack, 1000)], 'Too much.'],
  ["a record that is the worker's own", () => [encodeRecord(RecordType.metadata, Buffer.from('{}'))], 'out of place'],
  ['records after its summary', () => [SUMMARY], 'out of place'],
  ['an endless record', () => [Buffer.from('ffffffff01', 'hex')], DamagedTreeError],
])('refuses an export with %s', async (_what, recordsFor, error) => {
  const { trees } = await startTrees();
  const guest = { exportTree: ({ packs }) => Readable.from([...recordsFor(packs.firstPack), SUMMARY]) };
  const limit = { maxBytes: 1500, error: () => new Error('Too much.') };
  const request = { area: 0, base: '', roots: [], skipped: [], flags: 0, limit, onRecord: () => {} };
  await expect(
    trees.withDraft('owner', undefined, (draft) => exportTree(guest as GuestClient, { ...request, draft })),
  ).rejects.toThrow(error);
});

it('throws away the packs that a refused export had stored already', async () => {
  const { trees, settle } = await startTrees();
  const content = Buffer.alloc(BLOCK_BYTES, 1);
  const fillOnePack = (pack: string) =>
    Array.from({ length: PACK_BYTES / BLOCK_BYTES }, (_, index) =>
      blockAt({ pack, packOffset: index * BLOCK_BYTES, length: BLOCK_BYTES }, content),
    );
  let firstPack = '';
  const guest = {
    exportTree({ packs }) {
      firstPack = packs.firstPack;
      // This block is announced in the full pack, so it ends that pack and is then refused.
      return Readable.from([...fillOnePack(firstPack), honest(firstPack), SUMMARY]);
    },
  };
  const limit = { maxBytes: Infinity, error: () => new Error('Too much.') };
  const request = { area: 0, base: '', roots: [], skipped: [], flags: 0, limit, onRecord: () => {} };
  await expect(
    trees.withDraft('owner', undefined, (draft) => exportTree(guest as GuestClient, { ...request, draft })),
  ).rejects.toThrow('not where it was announced');
  expect((await settle()).trash).toEqual([firstPack]);
});

it('frees each read from the guest once it is stored, though records span the reads', async () => {
  const { trees } = await startTrees();
  const contents = Array.from({ length: 10 }, () => randomBytes(50_000));
  const reads: Buffer[] = [];
  function* piecesFor(pack: string) {
    const blocks = contents.map((each, index) => blockAt({ pack, packOffset: index * 50_000, length: 50_000 }, each));
    const stream = Buffer.concat([...blocks, SUMMARY]);
    for (let start = 0; start < stream.length; start += 65_536) {
      const read = Buffer.alloc(Math.min(65_536, stream.length - start));
      stream.copy(read, 0, start);
      reads.push(read);
      yield* [read.subarray(0, 1000), read.subarray(1000)];
    }
  }
  const guest = { exportTree: ({ packs }) => Readable.from([...piecesFor(packs.firstPack)]) };
  const limit = { maxBytes: Infinity, error: () => new Error('Too much.') };

  const stored = await trees.withDraft('owner', undefined, async (draft) => {
    const onRecord = (record: Buffer) => draft.addRecord(record);
    await exportTree(guest as GuestClient, {
      area: 0,
      base: '',
      roots: [],
      skipped: [],
      flags: 0,
      limit,
      onRecord,
      draft,
    });
    const locations = [];
    for await (const records of trees.reader.index(await draft.commit({ roots: {} }))) {
      locations.push(...records.map(parseBlockLocation));
    }
    return trees.reader.blocks(locations);
  });
  expect(stored.map(({ content }, index) => content.equals(contents[index]))).toEqual(contents.map(() => true));
  expect(reads.slice(0, -1).map(({ length }) => length)).toEqual([0, 0, 0, 0, 0, 0, 0]);
});

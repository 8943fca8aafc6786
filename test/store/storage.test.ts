import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openStorage } from '../../src/core/storage/open-storage.js';
import { ObjectNotFoundError } from '../../src/core/storage/storage.js';
import { readSettings } from '../../src/server/settings.js';
import { temporaryFolder } from '../support/servers.js';
import { CAN_MAKE_DISKS, folderStorage, s3Storage, smallDisk, useS3Server } from '../support/storage.js';

const server = useS3Server();
const content = randomBytes(3_000_000);

function streamOf(bytes: Buffer, sizeBytes = bytes.length, failure?: Error) {
  async function* chunks() {
    for (let at = 0; at < bytes.length; at += 100_000) yield bytes.subarray(at, at + 100_000);
    if (failure) throw failure;
  }
  return { sizeBytes, chunks: chunks() };
}

describe.each([
  ['a folder', () => folderStorage()],
  ['S3', () => s3Storage(server)],
])('storage in %s', (_kind, open) => {
  it('gives back what it was given, whole or by range', async () => {
    const { storage } = await open();
    await storage.put('a/stream', streamOf(content));
    await storage.put('a/buffer', content.subarray(0, 10));
    await storage.put('a/empty', Buffer.alloc(0));
    const read = async (key: string, range?: { offset: number; length: number }) =>
      buffer(await storage.get(key, range));
    expect((await read('a/stream')).equals(content)).toBe(true);
    expect(await read('a/stream', { offset: 1_000_001, length: 5 })).toEqual(content.subarray(1_000_001, 1_000_006));
    expect(await read('a/buffer', { offset: 7, length: 100 })).toEqual(content.subarray(7, 10));
    expect(await read('a/empty')).toHaveLength(0);
  });

  it('lists one folder, with times, and forgets what is deleted', async () => {
    const { storage, keys } = await open();
    expect(await keys('a/')).toEqual([]);
    for (const key of ['a/1', 'a/2', 'ab/3']) await storage.put(key, Buffer.from(key));
    for await (const { modifiedAt } of storage.list('a/')) {
      expect(Math.abs(modifiedAt.getTime() - Date.now())).toBeLessThan(600_000);
    }
    await storage.delete('a/1');
    await storage.delete('a/1');
    expect(await keys('a/')).toEqual(['a/2']);
    await expect(storage.get('a/1')).rejects.toThrow(ObjectNotFoundError);
  });

  it.each([
    ['fails halfway', () => streamOf(content.subarray(0, 2_000_000), content.length, new Error('its own')), 'its own'],
    ['fails after its last byte', () => streamOf(content, content.length, new Error('its own')), 'its own'],
    ['is too short', () => streamOf(content, content.length + 1), 'announced'],
    ['is too long', () => streamOf(content, content.length - 100_000), 'announced'],
  ])('keeps nothing of content that %s', async (_how, make, message) => {
    const { storage, keys } = await open();
    await expect(storage.put('a/broken', make())).rejects.toThrow(message);
    expect(await keys('a/')).toEqual([]);
  });

  it('says that it is unreachable while it is down, and then works again', async () => {
    const { storage, takeDown } = await open();
    await storage.put('a/1', content);
    const bringBack = await takeDown();
    for (const call of [
      () => storage.put('a/2', streamOf(content)),
      () => storage.get('a/1'),
      () => storage.delete('a/1'),
      () => storage.list('a/')[Symbol.asyncIterator]().next(),
    ]) {
      await expect(call()).rejects.toMatchObject({ name: 'StorageUnavailableError', fault: 'unreachable' });
    }
    await bringBack();
    expect((await buffer(await storage.get('a/1'))).equals(content)).toBe(true);
  });
});

describe('a folder', () => {
  it('is private, unless its own mode lets its group in', async () => {
    const modesIn = async (root: string) => {
      await (await folderStorage(root)).storage.put('a/1', content);
      return ['', 'a', 'a/1'].map((path) => (statSync(join(root, path)).mode & 0o7777).toString(8));
    };
    expect(await modesIn(join(temporaryFolder(), 'new'))).toEqual(['700', '700', '600']);
    const shared = temporaryFolder();
    chmodSync(shared, 0o2775);
    expect(await modesIn(shared)).toEqual(['2775', '2770', '660']);
  });

  it.runIf(CAN_MAKE_DISKS)('keeps nothing when its disk fills up, before or during a write', async () => {
    const disk = smallDisk(8);
    const { storage, keys } = await folderStorage(disk);
    await expect(storage.put('a/1', Buffer.alloc(8_300_000))).rejects.toMatchObject({ fault: 'full' });
    async function* whileAnotherWrites() {
      writeFileSync(join(disk, 'filler'), Buffer.alloc(7_000_000));
      yield content;
    }
    const overtaken = storage.put('a/1', { sizeBytes: content.length, chunks: whileAnotherWrites() });
    await expect(overtaken).rejects.toMatchObject({ fault: 'full', cause: { code: 'ENOSPC' } });
    expect(await keys('a/')).toEqual([]);
    rmSync(join(disk, 'filler'));
    await storage.put('a/1', content);
  });
});

describe('S3', () => {
  it('names the settings when the bucket does not exist', async () => {
    const storage = await openStorage('s3://no-such-bucket', (name) => server.env[name]);
    await expect(storage.put('a/1', Buffer.from('x'))).rejects.toMatchObject({
      fault: 'misconfigured',
      message: expect.stringMatching(/NoSuchBucket.*FUMEHOOD_STORAGE_URL/),
    });
  });

  it.each([
    [507, 'XMinioStorageFull', 'No room.', 'full'],
    [403, 'QuotaExceeded', 'No room.', 'full'],
    [403, 'AccessDenied', 'Forbidden: Bucket size quota is reached', 'full'],
    [403, 'AccessDenied', 'Forbidden: No such key', 'misconfigured'],
  ])('takes %i %s "%s" to mean that it is %s', async (status, code, message, fault) => {
    const body = `<Error><Code>${code}</Code><Message>${message}</Message></Error>`;
    const mock = createServer((request, response) =>
      request.resume().on('end', () => response.writeHead(status).end(body)),
    );
    onTestFinished(() => void mock.close().closeAllConnections());
    await once(mock.listen(0, '127.0.0.1'), 'listening');
    const env = { AWS_ENDPOINT_URL: `http://127.0.0.1:${(mock.address() as AddressInfo).port}` };
    const storage = await openStorage('s3://bucket', (name) => env[name]);
    await expect(storage.put('a/1', Buffer.from('x'))).rejects.toMatchObject({ fault });
  });

  it('lists past the first thousand objects', async () => {
    const { storage, keys } = await s3Storage(server);
    for (let batch = 0; batch < 21; batch++) {
      await Promise.all(Array.from({ length: 48 }, (_, n) => storage.put(`a/${batch}.${n}`, Buffer.from('x'))));
    }
    expect(await keys('a/')).toHaveLength(1008);
  });
});

describe('FUMEHOOD_STORAGE_URL', () => {
  const read = (url: string) => readSettings({ FUMEHOOD_STORAGE_URL: url, FUMEHOOD_DATA_DIR: '/my data' });

  it('is a folder in the data folder by default', () => {
    expect(read('').FUMEHOOD_STORAGE_URL).toBe('file:///my%20data/storage');
  });

  it.each(['file:///srv/a b', 's3://bucket', 'S3://bucket/a/b/', ' s3://my.bucket/x\r'])('takes %j', (url) => {
    expect(read(url).FUMEHOOD_STORAGE_URL).toBe(url.trim());
  });

  it.each([
    '/srv/storage',
    'file://srv/storage',
    'https://s3.example.com/b',
    's3://key:secret@bucket',
    's3://host:9000/b',
  ])('refuses %j, and shows the forms that work', (url) =>
    expect(() => read(url)).toThrow(/FUMEHOOD_STORAGE_URL must look like file:\/\/\/.*AWS_ENDPOINT_URL/),
  );
});

import { expect, it } from 'vitest';
import { ObjectStore } from '../../../src/core/storage/object-store.js';
import { Sealer } from '../../../src/worker/sandboxes/saving/sealer.js';
import { folderStorage } from '../../support/storage.js';

const SETTINGS = { env: { WORD: 'private' }, network: { allow: [], secrets: [] } };

async function openObjects() {
  return new ObjectStore((await folderStorage()).storage);
}

it("lets workers that each make a key at the same moment read each other's texts", async () => {
  const objects = await openObjects();
  const sealers = [new Sealer(objects, []), new Sealer(objects, [])];
  const texts = await Promise.all(sealers.map((sealer) => sealer.seal('owner', SETTINGS)));
  for (const sealer of [...sealers, new Sealer(objects, ['a key that the operator set later'])]) {
    for (const text of texts) expect(await sealer.open('owner', text)).toEqual(SETTINGS);
  }
});

it('opens no text for another owner, under another key, or with any byte changed', async () => {
  const objects = await openObjects();
  const sealer = new Sealer(objects, ['first']);
  const text = await sealer.seal('owner', SETTINGS);
  const [version, keyId, base64] = text.split('.');
  const bytes = Buffer.from(base64, 'base64');
  expect(bytes.includes('private')).toBe(false);
  await expect(sealer.open('other', text)).rejects.toThrow('cannot be decrypted');
  await expect(new Sealer(objects, ['second']).open('owner', text)).rejects.toThrow('cannot be decrypted');
  for (const index of bytes.keys()) {
    const changed = Buffer.from(bytes.map((byte, at) => (at === index ? byte ^ 1 : byte))).toString('base64');
    await expect(sealer.open('owner', `${version}.${keyId}.${changed}`)).rejects.toThrow('cannot be decrypted');
  }
});

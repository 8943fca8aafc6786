// Writes a stream of bytes to a draft's packs, and reads it back. Memory holds a sandbox's variables and whatever else its
// programs have seen, so each blob is encrypted with a key of its own, which is sealed as those variables are.
import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { pipeline as connect } from 'node:stream';
import { constants, createGunzip, createGzip } from 'node:zlib';
import { MB } from '../../../../core/contract/disk.js';
import type { TreeDraft } from '../../../../core/trees/draft.js';
import { DamagedTreeError } from '../../../../core/trees/errors.js';
import type { TreeReader } from '../../../../core/trees/reader.js';
import type { SealedBlob } from '../../../../core/trees/tree.js';
import type { Sealer } from '../sealer.js';

const CIPHER = 'aes-256-gcm';
const KEY_BYTES = 32;
const TAG_BYTES = 16;
/** Each key encrypts one blob, so the nonce can be fixed. */
const NONCE = Buffer.alloc(12);
/** With larger chunks than zlib's own, there are fewer trips to its thread. A chunk must fit in a pack. */
const CHUNK_BYTES = MB / 4;

export interface BlobKeys {
  sealer: Pick<Sealer, 'sealText' | 'openText'>;
  owner: string;
}

/** `requireRoom` is called after each piece has been added to the draft, and may throw. */
export async function writeBlob(
  draft: Pick<TreeDraft, 'beginPack' | 'addContent' | 'keepPace'>,
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
  { sealer, owner }: BlobKeys,
  requireRoom: () => void,
): Promise<SealedBlob> {
  const key = randomBytes(KEY_BYTES);
  const cipher = createCipheriv(CIPHER, key, NONCE);
  const packBytes = new Map<string, number>();
  draft.beginPack();
  // A failure in the pipeline reaches the reader through its last stream.
  const compressed = connect(chunks, createGzip({ level: constants.Z_BEST_SPEED, chunkSize: CHUNK_BYTES }), () => {});
  for await (const chunk of compressed) {
    for (let at = 0; at < chunk.length; at += CHUNK_BYTES) {
      const { pack, packOffset, length } = draft.addContent(cipher.update(chunk.subarray(at, at + CHUNK_BYTES)));
      packBytes.set(pack, packOffset + length);
    }
    requireRoom();
    await draft.keepPace();
  }
  cipher.final();
  const sealedKey = await sealer.sealText(owner, Buffer.concat([key, cipher.getAuthTag()]).toString('base64'));
  return { packs: [...packBytes].map(([id, bytes]) => ({ id, bytes })), sealedKey };
}

/** The bytes are known to be the blob's only once the last has been read with no error. */
export async function* readBlob(
  reader: Pick<TreeReader, 'blocks'>,
  { packs, sealedKey }: SealedBlob,
  { sealer, owner }: BlobKeys,
): AsyncGenerator<Buffer> {
  const secret = Buffer.from(await sealer.openText(owner, sealedKey), 'base64');
  const decipher = createDecipheriv(CIPHER, secret.subarray(0, KEY_BYTES), NONCE, { authTagLength: TAG_BYTES });
  decipher.setAuthTag(secret.subarray(KEY_BYTES));
  let isAuthentic = false;
  let readFailure: unknown;
  async function* decrypted(): AsyncGenerator<Buffer> {
    for (const { id, bytes } of packs) {
      const blocks = await reader.blocks([{ pack: id, packOffset: 0, length: bytes }]).catch((error: unknown) => {
        readFailure = error;
        throw error;
      });
      for (const { content } of blocks) yield decipher.update(content);
    }
    decipher.final();
    isAuthentic = true;
  }
  try {
    yield* connect(decrypted, createGunzip({ chunkSize: CHUNK_BYTES }), () => {});
  } catch {
    isAuthentic = false;
  }
  if (!isAuthentic) throw readFailure ?? new DamagedTreeError('the memory does not match its checksum');
}

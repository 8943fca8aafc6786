// Encrypts a sandbox's variables and network rules, which Redis must keep for as long as the sandbox can be restored.
//
// The key is the operator's, or else one in storage, which every worker sees. Either way it is never in Redis. A sealed
// text names its key, so workers that each make one at the same moment can still read each other's.
import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { z } from 'zod';
import { sandboxNetworkSchema } from '../../../core/contract/network.js';
import { SandboxError } from '../../../core/contract/sandbox.js';
import type { ObjectStore } from '../../../core/storage/object-store.js';
import { ObjectNotFoundError } from '../../../core/storage/storage.js';
import { KEYS_FOLDER } from '../../../core/store/object-keys.js';

const CIPHER = 'aes-256-gcm';
const KEY_BYTES = 32;
const KEY_ID_BYTES = 8;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
/** A sealed text is the format's version, the key's id, and the nonce, tag and ciphertext in base64. */
const SEALED_PATTERN = /^1\.([0-9a-f]{16})\.(.+)$/;
const STORED_KEY_PATTERN = /^keys\/([0-9a-f]{16})$/;

const settingsSchema = z.object({ env: z.record(z.string(), z.string()), network: sandboxNetworkSchema });
export type SealedSettings = z.infer<typeof settingsSchema>;

interface Key {
  id: string;
  bytes: Buffer;
}

function deriveKey(secret: string | Buffer): Key {
  const derived = Buffer.from(hkdfSync('sha256', secret, '', 'fumehood sandbox settings', KEY_ID_BYTES + KEY_BYTES));
  return { id: derived.toString('hex', 0, KEY_ID_BYTES), bytes: derived.subarray(KEY_ID_BYTES) };
}

function cannotOpen(): SandboxError {
  return new SandboxError(
    'invalid',
    'Its variables cannot be decrypted. The operator must give every worker the FUMEHOOD_ENCRYPTION_KEY that it was saved with.',
  );
}

export class Sealer {
  /** This is the id of the operator's key that encrypts. Unlike a key in storage, that one can be retired. */
  readonly operatorKeyId: string | undefined;
  private readonly keys = new Map<string, Key>();
  private current: Promise<Key> | undefined;

  /** The first of the operator's secrets encrypts, and the others only decrypt. */
  constructor(
    private readonly objects: ObjectStore,
    secrets: readonly string[],
  ) {
    const keys = secrets.map(deriveKey);
    for (const key of keys) this.keys.set(key.id, key);
    this.operatorKeyId = keys[0]?.id;
    if (keys[0]) this.current = Promise.resolve(keys[0]);
  }

  /** The text opens only for the same owner. */
  seal(owner: string, settings: SealedSettings): Promise<string> {
    return this.sealText(owner, JSON.stringify(settings));
  }

  async open(owner: string, sealed: string): Promise<SealedSettings> {
    return settingsSchema.parse(JSON.parse(await this.openText(owner, sealed)));
  }

  async sealText(owner: string, text: string): Promise<string> {
    this.current ??= this.findOrCreateStoredKey().catch((error: unknown) => {
      this.current = undefined;
      throw error;
    });
    const key = await this.current;
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, key.bytes, nonce).setAAD(Buffer.from(owner));
    const ciphertext = Buffer.concat([cipher.update(text), cipher.final()]);
    return `1.${key.id}.${Buffer.concat([nonce, cipher.getAuthTag(), ciphertext]).toString('base64')}`;
  }

  async openText(owner: string, sealed: string): Promise<string> {
    const [, keyId, base64 = ''] = SEALED_PATTERN.exec(sealed) ?? [];
    const key = keyId === undefined ? undefined : (this.keys.get(keyId) ?? (await this.readStoredKey(keyId)));
    if (!key) throw cannotOpen();
    const bytes = Buffer.from(base64, 'base64');
    try {
      const decipher = createDecipheriv(CIPHER, key.bytes, bytes.subarray(0, NONCE_BYTES), {
        authTagLength: TAG_BYTES,
      });
      decipher.setAAD(Buffer.from(owner)).setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
      const text = Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES + TAG_BYTES)), decipher.final()]);
      return text.toString();
    } catch {
      throw cannotOpen();
    }
  }

  private async findOrCreateStoredKey(): Promise<Key> {
    for await (const object of this.objects.list(KEYS_FOLDER)) {
      const [, id] = STORED_KEY_PATTERN.exec(object.key) ?? [];
      const key = id === undefined ? undefined : await this.readStoredKey(id);
      if (key) return key;
    }
    const secret = randomBytes(KEY_BYTES);
    const key = deriveKey(secret);
    await this.objects.put(KEYS_FOLDER + key.id, secret);
    this.keys.set(key.id, key);
    return key;
  }

  private async readStoredKey(id: string): Promise<Key | undefined> {
    const secret = await this.objects
      .read(KEYS_FOLDER + id, { offset: 0, length: KEY_BYTES })
      .catch((error: unknown) => {
        if (!(error instanceof ObjectNotFoundError)) throw error;
      });
    const key = secret ? deriveKey(secret) : undefined;
    if (key?.id !== id) return undefined;
    this.keys.set(id, key);
    return key;
  }
}

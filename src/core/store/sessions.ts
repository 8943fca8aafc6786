// The console's sessions. A session stands for one secret of a key, which is checked at every request as if it had been
// sent. So whatever stops that secret stops the session too.
import { randomBytes } from 'node:crypto';
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { sha256 } from '../system/sha256.js';
import { redisKeys } from './keyspace.js';
import { loadScript } from './lua-script.js';
import { withStoreErrors } from './redis.js';

export const SESSION_LIFETIME_MS = 12 * 60 * 60_000;
export const MAX_SESSIONS_PER_KEY = 32;
const TOKEN_BYTES = 32;

const storedSessionSchema = z.object({
  v: z.literal(1),
  owner: z.string(),
  keyHash: z.string(),
  cookieHash: z.string(),
});
type StoredSession = z.infer<typeof storedSessionSchema>;

/** A request must show both tokens. Only their hashes are stored. */
export interface SessionTokens {
  pageToken: string;
  cookieToken: string;
}

/** A browser can send several cookies of one name, because a sibling site can add its own. */
export interface ShownTokens {
  pageToken: string;
  cookieTokens: readonly string[];
}

const createScript = loadScript<{
  id: string;
  owner: string;
  session: string;
  lifetimeMs: number;
  maxSessions: number;
}>('sessions/create');

export class Sessions {
  constructor(private readonly redis: Redis) {}

  async create(owner: string, keyHash: string): Promise<SessionTokens> {
    const pageToken = randomBytes(TOKEN_BYTES).toString('base64url');
    const cookieToken = randomBytes(TOKEN_BYTES).toString('base64url');
    const session: StoredSession = { v: 1, owner, keyHash, cookieHash: sha256(cookieToken) };
    await createScript(this.redis, {
      id: sha256(pageToken),
      owner,
      session: JSON.stringify(session),
      lifetimeMs: SESSION_LIFETIME_MS,
      maxSessions: MAX_SESSIONS_PER_KEY,
    });
    return { pageToken, cookieToken };
  }

  async find({ pageToken, cookieTokens }: ShownTokens): Promise<StoredSession | undefined> {
    const json = await withStoreErrors(this.redis.get(redisKeys.session(sha256(pageToken))));
    const session = storedSessionSchema.safeParse(JSON.parse(json ?? 'null')).data;
    return cookieTokens.some((token) => sha256(token) === session?.cookieHash) ? session : undefined;
  }

  /** Does nothing if there is no such session. */
  async end(tokens: ShownTokens): Promise<void> {
    const session = await this.find(tokens);
    if (!session) return;
    const id = sha256(tokens.pageToken);
    await withStoreErrors(this.redis.del(redisKeys.session(id)));
    await withStoreErrors(this.redis.zrem(redisKeys.ownerSessions(session.owner), id));
  }
}

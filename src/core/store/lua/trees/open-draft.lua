-- Opens a draft, which keeps the packs and trees that a process is writing from being deleted.
--
-- Arguments:
--   id            the draft's id
--   owner         the API key's id
--   quotaBytes?   how much the owner may store
--   ttlMs         how long the draft lasts unless it is renewed
-- Reply: { how many more bytes the owner may store, 'storedQuota' | 'diskShare' }.

--- @include "trees"

-- Beginning with a removal makes a full Redis accept the writes, so that sandboxes can still be saved.
redis.call('ZREM', redisKeys.drafts, args.id)
redis.call('ZADD', redisKeys.drafts, nowMs + args.ttlMs, args.id)
redis.call('HSET', redisKeys.draft(args.id), 'owner', args.owner)
return { storageRoomOf(args.owner, args.quotaBytes) }

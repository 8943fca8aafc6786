-- Says whether there is room for a new batch, before any of it is read.
--
-- Arguments:
--   owner              the API key's id
--   idempotencyHash?   the hash of the caller's idempotency key
--   maxBatches         how many running batches the owner may have
--   storedQuotaBytes   how many bytes the owner may store
-- Reply:
--   { how many bytes of it may be stored, the name of the limit that sets that }, or the name of a limit that has been
--   reached, or 'repeated' if the idempotency key has been used, so that it needs no room.

--- @include "batch"
--- @include "trees"

local owner = args.owner
if args.idempotencyHash and redis.call('EXISTS', redisKeys.batchIdempotency(owner, args.idempotencyHash)) == 1 then
  return 'repeated'
end
return findBatchLimit(owner, args.maxBatches, args.storedQuotaBytes) or { storageRoomOf(owner, args.storedQuotaBytes) }

-- Lists some of the objects that may be deleted now. While a backup is being made, there are none.
--
-- Arguments:
--   count         how many of each kind to list at most
--   packDelayMs   how long a pack stays in the trash first
-- Reply: { { the key of an execution's object, ... }, { a pack's id, ... } }.

--- @include "clock"

if redis.call('EXISTS', redisKeys.backup) == 1 then
  return { {}, {} }
end
return {
  redis.call('SRANDMEMBER', redisKeys.trash, args.count),
  redis.call('ZRANGEBYSCORE', redisKeys.packTrash, 0, nowMs - args.packDelayMs, 'LIMIT', 0, args.count),
}

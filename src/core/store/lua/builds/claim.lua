-- Gives a waiting build to a worker. No other can take it from then on, so it runs at most once.
--
-- Arguments:
--   id           the build's id
--   owner        the API key's id
--   worker       the worker's id
--   maxRunning   how many builds the owner may have on workers
-- Reply: 'claimed', 'gone', 'started', 'full', or the name of a share of storage that the owner has used up.

--- @include "template"

local key = redisKeys.build(args.id)
local owner, status = unpack(redis.call('HMGET', key, 'owner', 'status'))
if owner ~= args.owner then
  return 'gone'
end
if status ~= 'waiting' then
  return 'started'
end
if redis.call('SCARD', redisKeys.ownerRunningBuilds(owner)) >= tonumber(args.maxRunning) then
  return 'full'
end
-- A caller can begin many builds while it has room, and each adds a log when it runs.
local storedLimit = findStoredLimit(owner)
if storedLimit then
  return storedLimit
end
redis.call('HSET', key, 'status', 'building', 'worker', args.worker)
redis.call('SADD', redisKeys.ownerRunningBuilds(owner), args.id)
redis.call('ZADD', redisKeys.buildDeadlines, nowMs + BUILD_LEASE_MS, args.id)
return 'claimed'

-- Makes a snapshot of the files that a sandbox last saved, in place of any earlier one with the same reference.
--
-- Arguments:
--   owner              the API key's id
--   reference          the snapshot's "name:tag"
--   sandbox            the sandbox's id
--   spec               the SnapshotSpec, as JSON
--   maxSnapshots       how many snapshots the owner may have
--   storedQuotaBytes   how much the owner may store
-- Reply: 'created', or the name of the reason for a refusal.

--- @include "clock"
--- @include "snapshot"

local SNAPSHOT_RECORD_VERSION = 1

local owner = args.owner
local key = redisKeys.snapshot(owner, args.reference)
local tree, sealed, savedAt = unpack(redis.call('HMGET', redisKeys.sandbox(args.sandbox), 'tree', 'sealed', 'savedAt'))
if not tree or not isTreeOf(owner, tree) then
  return 'gone'
end
local isNew = redis.call('EXISTS', key) == 0
if isNew and redis.call('ZCARD', redisKeys.ownerSnapshots(owner)) >= tonumber(args.maxSnapshots) then
  return 'full'
end
local limit = findStoredLimit(owner, args.storedQuotaBytes)
if limit then
  return limit
end

eraseSnapshot(owner, args.reference)
redis.call(
  'HSET', key,
  'v', SNAPSHOT_RECORD_VERSION,
  'spec', args.spec,
  'sealed', sealed,
  'savedAt', savedAt
)
replaceTree(key, tree)
replaceImage(key, redis.call('HGET', redisKeys.sandbox(args.sandbox), 'image'))
redis.call('ZADD', redisKeys.ownerSnapshots(owner), nowMicros, args.reference)
addToCounter(redisKeys.usage, 'redis:' .. owner, snapshotBytes(key))
return 'created'

-- Creates the records and jobs of a batch's next items.
--
-- Arguments:
--   id                 the batch's id
--   first              the index of the first of them
--   items              a JSON array of { id, fields, parts }, with the last two as `createQueuedRecord` takes them
--   recordVersion      the format of the records
--   maxRunning?        how many of the owner's executions may run at once
--   storedQuotaBytes   how many bytes the owner may store
-- Reply: how many of the items it has fed, which is fewer if Redis is short of room, or another api was first.

--- @include "batch"
--- @include "clock"
--- @include "new-record"
--- @include "queue"
--- @include "usage"

-- Batches count on only this share of the room in Redis, so that their owner's single executions are still accepted.
local BATCH_SHARE_OF_ROOM = 0.25

local id = args.id
local first = tonumber(args.first)
local status, isCancelled, owner, keyName, requestId, trace, createdAt =
  getBatchFields(id, 'status', 'cancel', 'owner', 'keyName', 'requestId', 'trace', 'createdAt')
if status ~= 'running' or isCancelled or getBatchCount(id, 'fed') ~= first then
  return 0
end

local items = cjson.decode(args.items)
local roomBytes = redisRoomBelow(MAX_MEMORY_SHARE_FOR_WORK)
if roomBytes < RESERVED_BYTES then
  return 0
end
if hasUsedRedisShare(owner, roomBytes * BATCH_SHARE_OF_ROOM) then
  -- The batch then goes on one item at a time.
  items = getBatchCount(id, 'queued') == 0 and { items[1] } or {}
end

for offset, item in ipairs(items) do
  local fields = item.fields
  fields.v = args.recordVersion
  fields.owner = owner
  fields.keyName = keyName
  fields.requestId = requestId
  fields.trace = trace or nil
  fields.maxRunning = args.maxRunning
  fields.batch = id
  fields.index = first + offset - 1
  fields.createdAt = createdAt
  fields.queuedAt = nowMs
  addJobOrHold(item.id, createQueuedRecord(item.id, fields, item.parts))
  redis.call('SADD', redisKeys.batchOpen(id), item.id)
end
redis.call('HINCRBY', redisKeys.batch(id), 'fed', #items)
saveStoredLimit(owner, args.storedQuotaBytes)
return #items

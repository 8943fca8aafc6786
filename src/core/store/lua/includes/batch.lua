-- Reads, ends and erases a batch. keyspace.ts lists its keys and fields.

--- @include "clock"
--- @include "delivery"
--- @include "lifecycle"
--- @include "record"
--- @include "trees"
--- @include "usage"

-- An entry for one object in a batch's keys costs Redis this much.
local BATCH_OBJECT_BYTES = 384
-- Lua can pass only a few thousand arguments in one call.
local MAX_ARGUMENTS = 1000

local function getBatchFields(id, ...)
  return unpack(redis.call('HMGET', redisKeys.batch(id), ...))
end

local function getBatchCount(id, name)
  return getCounter(redisKeys.batch(id), name)
end

-- Returns the entry of `files`, a batch's inputs or results, that has the line with this number.
local function findBatchFile(files, number)
  return redis.call('ZREVRANGEBYSCORE', files, number, 0, 'LIMIT', 0, 1)[1]
end

-- Returns the name of the limit that keeps the owner from having another batch, or nil if there is none.
local function findBatchLimit(owner, maxBatches, storedQuotaBytes)
  if redis.call('SCARD', redisKeys.ownerRunningBatches(owner)) >= tonumber(maxBatches) then
    return 'batches'
  end
  return findStoredLimit(owner, storedQuotaBytes)
end

local function chargeBatch(id, storageBytes, redisBytes)
  redis.call('HINCRBY', redisKeys.batch(id), 'storedBytes', storageBytes + redisBytes)
  redis.call('HINCRBY', redisKeys.batch(id), 'redisBytes', redisBytes)
  chargeStored(getBatchFields(id, 'owner'), storageBytes + redisBytes, redisBytes)
end

local function adoptObject(id, objectKey, bytes)
  redis.call('SADD', redisKeys.batchObjects(id), objectKey)
  chargeBatch(id, bytes, BATCH_OBJECT_BYTES)
end

-- Lets go of what only a running batch needs. Its first write is a removal, so it also works on a full Redis.
local function closeBatch(id)
  local key = redisKeys.batch(id)
  local owner = getBatchFields(id, 'owner')
  redis.call('SREM', redisKeys.runningBatches, id)
  redis.call('SREM', redisKeys.ownerRunningBatches(owner), id)
  for _, fileJson in ipairs(redis.call('ZRANGE', redisKeys.batchInputs(id), 0, -1)) do
    local objectKey = cjson.decode(fileJson).key
    redis.call('SREM', redisKeys.batchObjects(id), objectKey)
    redis.call('SADD', redisKeys.trash, objectKey)
  end
  redis.call('DEL', redisKeys.batchInputs(id))
  chargeInputFile(owner, 0 - getBatchCount(id, 'inputBytes'))
  redis.call('HDEL', key, 'inputBytes', 'runner', 'runnerUntil')
  for _, name in ipairs(redis.call('HKEYS', key)) do
    if name:match('^tree:') then
      replaceTreeIn(name, key, false)
    end
  end
end

local function finishBatch(id)
  local isCancelled, retentionMs = getBatchFields(id, 'cancel', 'retentionMs')
  local expiresAt = nowMs + retentionMs
  closeBatch(id)
  local status = isCancelled and 'cancelled' or 'ended'
  redis.call('HSET', redisKeys.batch(id), 'status', status, 'finishedAt', nowMs, 'expiresAt', expiresAt)
  redis.call('ZADD', redisKeys.batchExpirations, expiresAt, id)
  queueDelivery(id, redisKeys.batch(id))
  redis.call('PUBLISH', redisChannels.ended, id)
end

-- Adds a file with the results of the items that have these indexes. The batch ends with the last of them.
local function addResultsFile(id, objectKey, bytes, indexes)
  local first = getBatchCount(id, 'archived')
  for offset, index in ipairs(indexes) do
    redis.call('BITFIELD', redisKeys.batchPositions(id), 'SET', 'u32', '#' .. index, first + offset)
  end
  local file = { key = objectKey, bytes = tonumber(bytes), first = first, count = #indexes }
  redis.call('ZADD', redisKeys.batchResults(id), first, cjson.encode(file))
  adoptObject(id, objectKey, bytes)
  if redis.call('HINCRBY', redisKeys.batch(id), 'archived', #indexes) == getBatchCount(id, 'total') then
    finishBatch(id)
  end
end

-- This is for a file of results that came too late. It may also be one whose reply was lost, and which is in use.
local function discardUnlessAdopted(id, objectKey)
  -- A full Redis allows this write, and then accepts the next.
  redis.call('SREM', redisKeys.trash, objectKey)
  if redis.call('SISMEMBER', redisKeys.batchObjects(id), objectKey) == 0 then
    redis.call('SADD', redisKeys.trash, objectKey)
  end
end

-- Deletes the record of an item that has ended. Returns how many bytes of Redis it was charged.
local function deleteEndedItem(itemId)
  local owner, storedBytes, redisBytes = getFields(itemId, 'owner', 'storedBytes', 'redisBytes')
  chargeStored(owner, -storedBytes, -redisBytes)
  deleteExecution(owner, itemId)
  return redisBytes
end

-- Removes a batch in any state. Returns the prior states of its items that were open.
local function eraseBatch(id)
  local owner, idempotencyKey, storedBytes, redisBytes =
    getBatchFields(id, 'owner', 'idempotency', 'storedBytes', 'redisBytes')
  closeBatch(id)
  local erased = {}
  for _, itemId in ipairs(redis.call('SMEMBERS', redisKeys.batchOpen(id))) do
    table.insert(erased, eraseExecution(itemId))
  end
  for _, itemId in ipairs(redis.call('LRANGE', redisKeys.batchTail(id), 0, -1)) do
    deleteEndedItem(itemId)
  end
  local objectKeys = redis.call('SMEMBERS', redisKeys.batchObjects(id))
  for first = 1, #objectKeys, MAX_ARGUMENTS do
    redis.call('SADD', redisKeys.trash, unpack(objectKeys, first, math.min(first + MAX_ARGUMENTS - 1, #objectKeys)))
  end
  chargeStored(owner, -storedBytes, -redisBytes)
  if idempotencyKey then
    redis.call('DEL', idempotencyKey)
  end
  redis.call('ZREM', redisKeys.ownerBatches(owner), id)
  redis.call('ZREM', redisKeys.batchExpirations, id)
  redis.call(
    'UNLINK',
    redisKeys.batch(id),
    redisKeys.batchResults(id),
    redisKeys.batchOpen(id),
    redisKeys.batchTail(id),
    redisKeys.batchPositions(id),
    redisKeys.batchObjects(id)
  )
  redis.call('PUBLISH', redisChannels.ended, id)
  return erased
end

-- Creates a running batch whose requests are already in storage, unless it repeats an earlier one or exceeds a limit.
--
-- Arguments:
--   id                 the new batch's id
--   owner              the API key's id
--   keyName            the API key's name
--   requestId          the id of the HTTP request, for logs
--   trace?             that request's span, if traces are on
--   total              how many executions it has, or 0 if the api took it for a repeat, and stored none
--   files              its files of requests, as a JSON array of BatchFile
--   trees              the trees of the snapshots that they start from, as a JSON array
--   images             the trees of their built templates, as a JSON array
--   metadata           the caller's pairs, as JSON
--   webhook?           where its end is to be reported, as JSON
--   retentionMs        how long its results are kept
--   idempotencyHash?   the hash of the caller's idempotency key
--   fingerprint        the hash of the request's body
--   maxBatches         how many running batches the owner may have
--   storedQuotaBytes   how many bytes the owner may store
-- Reply:
--   { 'created' | 'repeated' | 'conflict', the id, the record as JSON }, or the name of the reason for a refusal, or nil
--   if the api has retracted this call. When Redis is too full for new work, the script fails with an OOM error.

--- @include "api-key"
--- @include "batch"
--- @include "clock"
--- @include "trees"
--- @include "usage"

local BATCH_VERSION = 1
-- Each item takes this much in the batch's string of positions, which Redis may allocate twice over.
local POSITION_BYTES = 8

local id = args.id
local key = redisKeys.batch(id)
local owner = args.owner
local idempotencyKey = args.idempotencyHash and redisKeys.batchIdempotency(owner, args.idempotencyHash)
local trees = cjson.decode(args.trees)
local images = cjson.decode(args.images)

local function findRefusal()
  if args.total == '0' then
    return 'earlierGone'
  end
  for _, tree in ipairs(trees) do
    if not isTreeOf(owner, tree) then
      return 'snapshotGone'
    end
  end
  for _, image in ipairs(images) do
    if isImageGone(image) then
      return 'templateGone'
    end
  end
  return findBatchLimit(owner, args.maxBatches, args.storedQuotaBytes)
end

local function writeRecord()
  redis.call(
    'HSET', key,
    'v', BATCH_VERSION,
    'owner', owner,
    'keyName', args.keyName,
    'requestId', args.requestId,
    'status', 'running',
    'total', args.total,
    'metadata', args.metadata,
    'createdAt', nowMs,
    'retentionMs', args.retentionMs
  )
  if args.trace then
    redis.call('HSET', key, 'trace', args.trace)
  end
  if args.webhook then
    redis.call('HSET', key, 'webhook', args.webhook)
  end
  if idempotencyKey then
    redis.call('SET', idempotencyKey, id)
    redis.call('HSET', key, 'idempotency', idempotencyKey, 'fingerprint', args.fingerprint)
  end
  for _, list in ipairs({ trees, images }) do
    for _, tree in ipairs(list) do
      replaceTreeIn('tree:' .. tree, key, tree)
    end
  end
  local files = cjson.decode(args.files)
  for _, file in ipairs(files) do
    redis.call('ZADD', redisKeys.batchInputs(id), file.first, cjson.encode(file))
    redis.call('SADD', redisKeys.batchObjects(id), file.key)
    redis.call('HINCRBY', key, 'inputBytes', file.bytes)
  end
  chargeInputFile(owner, getBatchCount(id, 'inputBytes'))
  chargeBatch(id, 0, RECORD_OVERHEAD_BYTES + #args.metadata + args.total * POSITION_BYTES + #files * BATCH_OBJECT_BYTES)
end

if redis.call('EXISTS', redisKeys.retracted(id)) == 1 then
  return nil
end
if not isKeyCurrent(args.keyName, owner) then
  return 'revoked'
end

local earlierId = idempotencyKey and redis.call('GET', idempotencyKey)
if earlierId then
  if getBatchFields(earlierId, 'fingerprint') ~= args.fingerprint then
    return { 'conflict', earlierId, '' }
  end
  -- The mark keeps retract.lua from erasing the batch. Removing it first makes a full Redis accept the write.
  redis.call('HDEL', redisKeys.batch(earlierId), 'repeated')
  redis.call('HSET', redisKeys.batch(earlierId), 'repeated', 1)
  return { 'repeated', earlierId, hashAsJson(redisKeys.batch(earlierId)) }
end

local refusal = findRefusal()
if refusal then
  return refusal
end
if redisRoomBelow(MAX_MEMORY_SHARE_FOR_WORK) < RESERVED_BYTES then
  return redis.error_reply('OOM for new work')
end

writeRecord()
redis.call('ZADD', redisKeys.ownerBatches(owner), nowMicros, id)
redis.call('SADD', redisKeys.ownerRunningBatches(owner), id)
redis.call('SADD', redisKeys.runningBatches, id)
return { 'created', id, hashAsJson(key) }

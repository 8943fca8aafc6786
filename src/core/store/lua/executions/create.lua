-- Creates a queued execution, unless the request repeats an earlier one or exceeds a limit.
--
-- Arguments:
--   id                 the new execution's id
--   recordVersion      the format of the record
--   owner              the API key's id
--   keyName            the API key's name
--   requestId          the id of the HTTP request, for logs
--   queue              the name of its queue
--   spec               its ExecutionSpec, as JSON
--   language?          the name of its language
--   compiles?          set if it also needs a compiler's container
--   tree?              the tree of the snapshot that it starts from
--   image?             the tree of its template, if that was built through the API
--   input?             the request as JSON, if it is small
--   inputFile?         otherwise, the key of the request in storage
--   inputBytes         the size of the request
--   queueTimeoutMs     how long it may wait for a worker
--   retentionMs        how long its result is kept
--   idempotencyHash?   the hash of the caller's idempotency key
--   fingerprint?       the hash of the request's body, given with idempotencyHash
--   concurrency?       how many open executions the owner may have
--   maxOwnerQueued     how many executions the owner may have queued
--   maxOwnerBytes      how many bytes the owner may have queued
--   maxTotalQueued     how many executions all owners may have queued
--   maxTotalBytes      how many bytes all owners may have queued
--   storedQuotaBytes   how many bytes the owner may store
--   capacityBytes?     the size of storage, if it has one
-- Reply:
--   { 'created' | 'repeated' | 'conflict', id, priority, the time }, or the name of the reason for a refusal, or nil if
--   the api has retracted this call. When Redis is too full for new work, the script fails with an OOM error.

--- @include "api-key"
--- @include "clock"
--- @include "counters"
--- @include "objects"
--- @include "queue"
--- @include "record"
--- @include "trees"
--- @include "usage"

local id = args.id
local owner = args.owner
local queuedBytes = args.inputBytes + #args.spec
local idempotencyKey = args.idempotencyHash and redisKeys.executionIdempotency(owner, args.idempotencyHash)

local function replyToRepeat(earlierId)
  if getField(earlierId, 'fingerprint') ~= args.fingerprint then
    return { 'conflict', earlierId, 1, nowMs }
  end
  -- The mark keeps retract.lua from erasing the execution. Removing it first makes a full Redis accept the write.
  deleteFields(earlierId, 'repeated')
  setFields(earlierId, 'repeated', 1)
  return { 'repeated', earlierId, 1, nowMs }
end

local function findExceededQuota()
  if args.concurrency and redis.call('SCARD', redisKeys.ownerOpen(owner)) >= tonumber(args.concurrency) then
    return 'concurrency'
  end
  if getCounter(redisKeys.accounts, 'executions:' .. owner) >= tonumber(args.maxOwnerQueued) then
    return 'eachKey.queuedExecutions'
  end
  if getCounter(redisKeys.accounts, 'bytes:' .. owner) + queuedBytes > tonumber(args.maxOwnerBytes) then
    return 'eachKey.queuedBytes'
  end
  if getCounter(redisKeys.accounts, 'executions') >= tonumber(args.maxTotalQueued) then
    return 'all.queuedExecutions'
  end
  if getCounter(redisKeys.accounts, 'bytes') + queuedBytes > tonumber(args.maxTotalBytes) then
    return 'all.queuedBytes'
  end
  if storedBytesOf(owner) >= tonumber(args.storedQuotaBytes) then
    return 'storedQuota'
  end
  local inputFileBytes = args.inputFile and args.inputBytes or 0
  if storageBytesOf(owner) + inputFileBytes >= diskShareOf(owner, args.capacityBytes) then
    return 'diskShare'
  end
  return nil
end

local function writeRecord()
  setFields(
    id,
    'v', args.recordVersion,
    'owner', owner,
    'keyName', args.keyName,
    'attempts', 0,
    'queue', args.queue,
    'header', args.spec,
    'compiles', args.compiles or 0,
    'createdAt', nowMs,
    'queueTimeoutMs', args.queueTimeoutMs,
    'retentionMs', args.retentionMs,
    'requestId', args.requestId,
    'inputBytes', args.inputBytes,
    'reserved', RESERVED_BYTES
  )
  if args.language then
    setFields(id, 'language', args.language)
  end
  replaceTree(redisKeys.execution(id), args.tree or false)
  if args.image then
    replaceImage(redisKeys.execution(id), args.image)
  end
  if args.inputFile then
    attachInputFile(id, args.inputFile, args.inputBytes)
  else
    setFields(id, 'input', args.input)
  end
  if idempotencyKey then
    redis.call('SET', idempotencyKey, id)
    setFields(id, 'idempotency', idempotencyKey, 'fingerprint', args.fingerprint)
  end
end

if redis.call('EXISTS', redisKeys.retracted(id)) == 1 then
  return nil
end

if not isKeyCurrent(args.keyName, owner) then
  return 'revoked'
end

local earlierId = idempotencyKey and redis.call('GET', idempotencyKey)
if earlierId and redis.call('EXISTS', redisKeys.execution(earlierId)) == 1 then
  return replyToRepeat(earlierId)
end

if args.tree and not isTreeOf(owner, args.tree) then
  return 'snapshotGone'
end
if isImageGone(args.image) then
  return 'templateGone'
end
local exceededQuota = findExceededQuota()
if exceededQuota then
  return exceededQuota
end
local roomBytes = redisRoomBelow(MAX_MEMORY_SHARE_FOR_WORK)
if roomBytes < RESERVED_BYTES then
  return redis.error_reply('OOM for new work')
end
if hasUsedRedisShare(owner, roomBytes) then
  return 'redisShare'
end

writeRecord()
if args.concurrency then
  redis.call('SADD', redisKeys.ownerOpen(owner), id)
end
saveStoredLimit(owner, args.storedQuotaBytes)
redis.call('ZADD', redisKeys.deadlines, nowMs + args.queueTimeoutMs, id)
redis.call('ZADD', redisKeys.ownerExecutions(owner), nowMicros, id)
setStatus(id, 'queued')
addStatusEvent(id, '0-1', 'queued', 0)
addToCounter(redisKeys.accounts, 'reserved', RESERVED_BYTES)
chargeOpenRecord(id, recordBytes(id) + RESERVED_BYTES)
local priority = joinQueue(id, owner, args.queue, queuedBytes)
return { 'created', id, priority, nowMs }

-- Creates a queued execution, unless the request repeats an earlier one or exceeds a limit.
--
-- Arguments:
--   id                 the new execution's id
--   recordVersion      the format of the record
--   owner              the API key's id
--   keyName            the API key's name
--   keyHash?           the SHA-256 of the API key, if the api has not checked it for this request
--   requestsPerSecond? with it, the key's sustained rate
--   requestBurst?      and how many requests may come at once
--   requestId          the id of the HTTP request, for logs
--   trace?             that request's span, if traces are on
--   waitingApi?        the id of the api at which its caller waits for the result
--   queue              the name of its queue
--   addsJob?           set if its job is to be added too
--   spec               its ExecutionSpec, as JSON
--   language?          the name of its language
--   compiles?          set if it also needs a compiler's container
--   checker?           what a worker needs for its checker, as JSON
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
--   maxRunning?        how many of them may run at once
--   webhook?           where its end is to be reported, as JSON
--   keepRequest?       set if its request is to be kept with its result
--   approval?          a NewApproval as JSON, if it must wait for a person
--   maxOwnerQueued     how many executions the owner may have queued
--   maxOwnerBytes      how many bytes the owner may have queued
--   maxTotalQueued     how many executions all owners may have queued
--   maxTotalBytes      how many bytes all owners may have queued
--   storedQuotaBytes   how many bytes the owner may store
--   capacityBytes?     the size of storage, if it has one
-- Reply:
--   { 'created' | 'repeated' | 'conflict', id, the time }, or { 'rateLimited', the wait in milliseconds }, or the name
--   of another reason for a refusal, or nil if the api has retracted this call. When Redis is too full for new work, the
--   script fails with an OOM error.

--- @include "api-key"
--- @include "approval"
--- @include "clock"
--- @include "counters"
--- @include "new-record"
--- @include "queue"
--- @include "rate"
--- @include "record"
--- @include "trees"
--- @include "usage"

local id = args.id
local owner = args.owner
local approval = args.approval and cjson.decode(args.approval)
local queuedBytes = args.inputBytes + #args.spec
local idempotencyKey = args.idempotencyHash and redisKeys.executionIdempotency(owner, args.idempotencyHash)
-- This is the key's debt under its rate limit, if this request is accepted. The api counts one that is refused.
local debtMicros

local function countRequest()
  if debtMicros then
    saveDebt(owner, debtMicros)
  end
end

local function replyToRepeat(earlierId)
  if getField(earlierId, 'fingerprint') ~= args.fingerprint then
    return { 'conflict', earlierId, nowMs }
  end
  -- The mark keeps retract.lua from erasing the execution. Removing it first makes a full Redis accept the write.
  deleteFields(earlierId, 'repeated')
  setFields(earlierId, 'repeated', 1)
  countRequest()
  return { 'repeated', earlierId, nowMs }
end

local function findExceededQuota()
  if args.concurrency and redis.call('SCARD', redisKeys.ownerOpen(owner)) >= tonumber(args.concurrency) then
    return 'concurrency'
  end
  if approval and not hasRoomForApproval(owner, approval) then
    return 'approvals'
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
  local fields = {
    v = args.recordVersion,
    owner = owner,
    keyName = args.keyName,
    queue = args.queue,
    header = args.spec,
    language = args.language,
    compiles = args.compiles or 0,
    checker = args.checker,
    createdAt = nowMs,
    queueTimeoutMs = args.queueTimeoutMs,
    retentionMs = args.retentionMs,
    requestId = args.requestId,
    trace = args.trace,
    waitingApi = args.waitingApi,
    webhook = args.webhook,
    keepRequest = args.keepRequest,
    approval = approval and approval.id,
    awaitsApproval = approval and 1,
    maxRunning = args.maxRunning,
    input = args.input,
    inputBytes = args.inputBytes,
    idempotency = idempotencyKey,
    fingerprint = args.fingerprint,
  }
  return createQueuedRecord(id, fields, { inputFile = args.inputFile, tree = args.tree, image = args.image })
end

if redis.call('EXISTS', redisKeys.retracted(id)) == 1 then
  return nil
end

if args.keyHash then
  if redis.call('HGET', redisKeys.apiKeyOwners, args.keyHash) ~= owner or hasExpired(args.keyHash) then
    return 'revoked'
  end
  local waitMs
  waitMs, debtMicros = weighRequest(owner)
  if waitMs > 0 then
    return { 'rateLimited', waitMs }
  end
elseif not isKeyCurrent(args.keyName, owner) then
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

redis.call('ZADD', redisKeys.ownerExecutions(owner), nowMicros, id)
local priority = writeRecord()
if approval then
  openApproval(owner, args.keyName, approval, 'execution', id)
end
if idempotencyKey then
  redis.call('SET', idempotencyKey, id)
end
if args.concurrency then
  redis.call('SADD', redisKeys.ownerOpen(owner), id)
end
saveStoredLimit(owner, args.storedQuotaBytes)
if args.addsJob then
  addJobOrHold(id, priority)
end
countRequest()
return { 'created', id, nowMs }

-- Ends, expires and erases executions.

--- @include "activity"
--- @include "approval"
--- @include "clock"
--- @include "delivery"
--- @include "events"
--- @include "objects"
--- @include "queue"
--- @include "record"
--- @include "trees"
--- @include "usage"

-- Returns the idempotency key that points to this execution, or false if there is none or a newer execution has it.
local function ownedIdempotencyKey(id)
  local key = getField(id, 'idempotency')
  return key and redis.call('GET', key) == id and key
end

-- Lets a request with the same idempotency key create a new execution.
local function freeIdempotencyKey(id)
  local key = ownedIdempotencyKey(id)
  if key then
    redis.call('DEL', key)
  end
end

-- A request that is kept counts as a part of the result from now on.
local function releaseRequest(id, owner)
  local inputFile, inputBytes, isKept = getFields(id, 'inputFile', 'inputBytes', 'keepRequest')
  deleteFields(id, 'inputFile', 'inputBytes')
  if not isKept then
    deleteFields(id, 'input')
  end
  if not inputFile then
    return
  end
  chargeInputFile(owner, -inputBytes)
  if isKept then
    setFields(id, 'requestFile', inputFile, 'requestBytes', inputBytes)
  else
    discardObject(id, inputFile)
  end
end

-- Frees all that an open execution holds. Its first write is a removal, so it also works on a full Redis.
local function closeExecution(id)
  local owner, approvalId = getFields(id, 'owner', 'approval')
  releaseRequest(id, owner)
  if approvalId then
    deleteFields(id, 'awaitsApproval')
    closeApproval(approvalId, 'withdrawn')
  end
  replaceTree(redisKeys.execution(id), false)
  replaceImage(redisKeys.execution(id), false)
  redis.call('ZREM', redisKeys.deadlines, id)
  redis.call('SREM', redisKeys.ownerOpen(owner), id)
  redis.call('ZREM', redisKeys.ownerParked(owner), id)
  leaveQueue(id, false)
  releaseSlot(owner, id)
  refundOpenRecord(id)
end

-- Counts an ended execution against its owner. Returns its bytes in all, and those in Redis.
local function chargeResult(id, owner)
  local redisBytes = recordBytes(id) + eventBytes(id)
  local storedBytes = redisBytes
  for _, objectBytes in ipairs(redis.call('HVALS', redisKeys.executionObjects(id))) do
    storedBytes = storedBytes + objectBytes
  end
  chargeStored(owner, storedBytes, redisBytes)
  return storedBytes, redisBytes
end

-- Redis will have deleted the record when it expires, so the entry in `expirations` carries the amounts to subtract.
local function retainUntil(id, expiresAt)
  local owner, status = getFields(id, 'owner', 'status')
  local storedBytes, redisBytes = chargeResult(id, owner)
  local expiration = table.concat({ owner, id, status, storedBytes, redisBytes }, ':')
  setFields(id, 'expiration', expiration)
  redis.call('ZADD', redisKeys.expirations, expiresAt, expiration)
  redis.call('PEXPIREAT', redisKeys.executionEvents(id), expiresAt)
  redis.call('PEXPIREAT', redisKeys.execution(id), expiresAt)
end

-- An item's record stays in its batch's tail until an api archives it.
local function retainInBatch(id, batchId, status)
  local storedBytes, redisBytes = chargeResult(id, getField(id, 'owner'))
  setFields(id, 'storedBytes', storedBytes, 'redisBytes', redisBytes)
  local batch = redisKeys.batch(batchId)
  redis.call('SREM', redisKeys.batchOpen(batchId), id)
  redis.call('RPUSH', redisKeys.batchTail(batchId), id)
  redis.call('HINCRBY', batch, 'tailBytes', redisBytes)
  redis.call('HINCRBY', batch, 'ended', 1)
  redis.call('HINCRBY', batch, 'count:' .. status, 1)
  redis.call('PUBLISH', redisChannels.batch, batchId)
end

local function retainAlone(id)
  local retentionMs, waitingApi = getFields(id, 'retentionMs', 'waitingApi')
  local expiresAt = nowMs + retentionMs
  setFields(id, 'expiresAt', expiresAt)
  queueDelivery(id, redisKeys.execution(id))
  local idempotencyKey = ownedIdempotencyKey(id)
  if idempotencyKey then
    redis.call('PEXPIREAT', idempotencyKey, expiresAt)
  end
  retainUntil(id, expiresAt)
  if waitingApi then
    redis.call('PUBLISH', redisChannels.results(waitingApi), id .. '\n' .. recordAsJson(id))
  end
end

-- The caller must already have closed the execution and stored its output.
local function finishExecution(id, status, outcome)
  setStatus(id, status)
  setFields(id, 'outcome', outcome, 'finishedAt', nowMs)
  local owner, batchId, createdAt, queuedAt = getFields(id, 'owner', 'batch', 'createdAt', 'queuedAt')
  countEnd(owner, status, nowMs - (queuedAt or createdAt))
  if batchId then
    retainInBatch(id, batchId, status)
  else
    retainAlone(id)
  end
  redis.call('PUBLISH', redisChannels.ended, id)
end

-- Ends an execution for which no worker has given a result.
local function finishWithoutWorker(id, status, outcome, output)
  closeExecution(id)
  setFields(id, 'output', output)
  finishExecution(id, status, outcome)
end

-- A queued execution ends at once, and the worker of a running one is asked to stop it. Returns its prior state.
local function cancelExecution(id, cancelledOutcome, emptyOutput)
  local prior = priorState(id)
  local status = getField(id, 'status')
  if status == 'queued' then
    finishWithoutWorker(id, 'cancelled', cancelledOutcome, emptyOutput)
  elseif status == 'running' then
    -- Removing the field first makes a full Redis accept the write.
    deleteFields(id, 'cancel')
    setFields(id, 'cancel', 1)
    redis.call('PUBLISH', redisChannels.cancel, id)
  end
  return prior
end

-- The record may have expired already, so the caller gives the owner, and the status if it is known.
local function deleteExecution(owner, id, status)
  redis.call('ZREM', redisKeys.ownerExecutions(owner), id)
  redis.call('ZREM', redisKeys.ownerExecutionsByStatus(owner, 'queued'), id)
  redis.call('ZREM', redisKeys.ownerExecutionsByStatus(owner, 'running'), id)
  if status then
    redis.call('ZREM', redisKeys.ownerExecutionsByStatus(owner, status), id)
  end
  for _, objectKey in ipairs(redis.call('HKEYS', redisKeys.executionObjects(id))) do
    discardObject(id, objectKey)
  end
  redis.call('DEL', redisKeys.execution(id), redisKeys.executionEvents(id), redisKeys.executionReaders(id))
end

-- Takes an entry of `expirations`, as `retainUntil` wrote it.
local function expireExecution(expiration)
  local owner, id, status, storedBytes, redisBytes = expiration:match('^(.*):([^:]+):([^:]+):(%d+):(%d+)$')
  if redis.call('ZREM', redisKeys.expirations, expiration) == 1 then
    chargeStored(owner, -storedBytes, -redisBytes)
  end
  deleteExecution(owner, id, status)
end

-- Removes an execution in any state, and tells its worker and its listeners. Returns its prior state.
local function eraseExecution(id)
  local prior = priorState(id)
  local owner, status, expiration = getFields(id, 'owner', 'status', 'expiration')
  closeExecution(id)
  freeIdempotencyKey(id)
  deleteDelivery(id)
  if expiration then
    expireExecution(expiration)
  else
    deleteExecution(owner, id, status)
  end
  redis.call('PUBLISH', redisChannels.cancel, id)
  redis.call('PUBLISH', redisChannels.ended, id)
  return prior
end

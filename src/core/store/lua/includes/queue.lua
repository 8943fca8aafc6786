-- Counts queued executions for the quotas, makes owners take turns, and holds back what may not run yet. An execution's
-- turn is its job's priority.

--- @include "clock"
--- @include "counters"
--- @include "job"
--- @include "record"

-- BullMQ accepts no larger number as a priority.
local LOWEST_PRIORITY = 2097151
-- A held item of a batch gets a slot only after every single execution, whose score is smaller than this.
local HELD_BATCH_OFFSET = 2 ^ 52

local function laneOf(queue, owner, batchId)
  return queue .. ':' .. owner .. (batchId and ':batches' or '')
end

-- A batch has quotas of its own, so that it never fills its owner's room for single executions.
local function countQueued(owner, batchId, executions, bytes)
  if batchId then
    redis.call('HINCRBY', redisKeys.batch(batchId), 'queued', executions)
    redis.call('HINCRBY', redisKeys.batch(batchId), 'queuedBytes', bytes)
    return
  end
  addToCounter(redisKeys.accounts, 'executions', executions)
  addToCounter(redisKeys.accounts, 'bytes', bytes)
  addToCounter(redisKeys.accounts, 'executions:' .. owner, executions)
  addToCounter(redisKeys.accounts, 'bytes:' .. owner, bytes)
end

-- Gives the execution the turn after its lane's last one, or after the one now being served. Returns its priority.
local function joinQueue(id, owner, queue, bytes)
  local batchId = getField(id, 'batch')
  countQueued(owner, batchId, 1, bytes)
  local lane = laneOf(queue, owner, batchId)
  local servedTurn = getCounter(redisKeys.accounts, 'turn:' .. queue)
  local lanesLastTurn = getCounter(redisKeys.accounts, 'last:' .. lane)
  local turn = math.max(servedTurn, lanesLastTurn) + 1
  redis.call('HSET', redisKeys.accounts, 'last:' .. lane, turn)
  setFields(id, 'queuedBytes', bytes, 'turn', turn)
  addToCounter(redisKeys.accounts, 'waiting:' .. queue, 1)
  local hasBacklog = addToCounter(redisKeys.accounts, 'waiting:' .. lane, 1) ~= 1
  if turn <= LOWEST_PRIORITY then
    return turn
  end
  -- Turns start again when a queue empties. If they run out first, an owner with no backlog still goes to the front.
  return hasBacklog and LOWEST_PRIORITY or 1
end

-- `isServed` is true when a worker starts the execution, which advances the queue's turn.
local function leaveQueue(id, isServed)
  local bytes, turn, owner, queue, batchId = getFields(id, 'queuedBytes', 'turn', 'owner', 'queue', 'batch')
  if not bytes then
    return
  end
  deleteFields(id, 'queuedBytes', 'turn')
  countQueued(owner, batchId, -1, -bytes)
  local lane = laneOf(queue, owner, batchId)
  if addToCounter(redisKeys.accounts, 'waiting:' .. lane, -1) <= 0 then
    redis.call('HDEL', redisKeys.accounts, 'last:' .. lane)
  end
  if addToCounter(redisKeys.accounts, 'waiting:' .. queue, -1) <= 0 then
    redis.call('HDEL', redisKeys.accounts, 'turn:' .. queue)
  elseif isServed and tonumber(turn) > getCounter(redisKeys.accounts, 'turn:' .. queue) then
    redis.call('HSET', redisKeys.accounts, 'turn:' .. queue, turn)
  end
end

local function isHeld(id)
  return redis.call('ZSCORE', redisKeys.ownerHeld(getField(id, 'owner')), id)
end

-- Adds the execution's job, unless its owner has all the slots in use that it may have. It is then held. One that
-- waits for a person gets neither a job nor a slot.
local function addJobOrHold(id, priority)
  local owner, maxRunning, batchId, awaitsApproval = getFields(id, 'owner', 'maxRunning', 'batch', 'awaitsApproval')
  if awaitsApproval then
    return
  end
  local slots = redisKeys.ownerSlots(owner)
  if maxRunning and redis.call('SISMEMBER', slots, id) == 0 then
    if redis.call('SCARD', slots) >= tonumber(maxRunning) then
      redis.call('ZADD', redisKeys.ownerHeld(owner), 'NX', nowMicros + (batchId and HELD_BATCH_OFFSET or 0), id)
      return
    end
    redis.call('ZREM', redisKeys.ownerHeld(owner), id)
    redis.call('SADD', slots, id)
  end
  addJob(id, priority)
end

-- Gives a queued execution its job again, in its old turn. This does nothing if it still has one.
local function restoreJob(id)
  addJobOrHold(id, math.min(tonumber(getField(id, 'turn') or 1), LOWEST_PRIORITY))
end

-- Passes the slot of an execution that is closing to the next one that is held.
local function releaseSlot(owner, id)
  local held = redisKeys.ownerHeld(owner)
  redis.call('ZREM', held, id)
  if redis.call('SREM', redisKeys.ownerSlots(owner), id) == 0 then
    return
  end
  -- The limit may have been raised, so more than one may fit.
  local nextId = redis.call('ZRANGE', held, 0, 0)[1]
  while nextId do
    restoreJob(nextId)
    nextId = not isHeld(nextId) and redis.call('ZRANGE', held, 0, 0)[1]
  end
end

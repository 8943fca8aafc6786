-- Counts queued executions for the quotas, and makes owners take turns. An execution's turn is its job's priority.

--- @include "counters"
--- @include "job"
--- @include "record"

-- BullMQ accepts no larger number as a priority.
local LOWEST_PRIORITY = 2097151

local function countQueued(owner, executions, bytes)
  addToCounter(redisKeys.accounts, 'executions', executions)
  addToCounter(redisKeys.accounts, 'bytes', bytes)
  addToCounter(redisKeys.accounts, 'executions:' .. owner, executions)
  addToCounter(redisKeys.accounts, 'bytes:' .. owner, bytes)
end

-- Gives the execution the turn after its owner's last one, or after the one now being served. Returns its priority.
local function joinQueue(id, owner, queue, bytes)
  countQueued(owner, 1, bytes)
  local ownerInQueue = queue .. ':' .. owner
  local servedTurn = getCounter(redisKeys.accounts, 'turn:' .. queue)
  local ownersLastTurn = getCounter(redisKeys.accounts, 'last:' .. ownerInQueue)
  local turn = math.max(servedTurn, ownersLastTurn) + 1
  redis.call('HSET', redisKeys.accounts, 'last:' .. ownerInQueue, turn)
  setFields(id, 'queuedBytes', bytes, 'turn', turn)
  addToCounter(redisKeys.accounts, 'waiting:' .. queue, 1)
  local hasBacklog = addToCounter(redisKeys.accounts, 'waiting:' .. ownerInQueue, 1) ~= 1
  if turn <= LOWEST_PRIORITY then
    return turn
  end
  -- Turns start again when a queue empties. If they run out first, an owner with no backlog still goes to the front.
  return hasBacklog and LOWEST_PRIORITY or 1
end

-- `isServed` is true when a worker starts the execution, which advances the queue's turn.
local function leaveQueue(id, isServed)
  local bytes, turn, owner, queue = getFields(id, 'queuedBytes', 'turn', 'owner', 'queue')
  if not bytes then
    return
  end
  deleteFields(id, 'queuedBytes', 'turn')
  countQueued(owner, -1, -bytes)
  local ownerInQueue = queue .. ':' .. owner
  if addToCounter(redisKeys.accounts, 'waiting:' .. ownerInQueue, -1) <= 0 then
    redis.call('HDEL', redisKeys.accounts, 'last:' .. ownerInQueue)
  end
  if addToCounter(redisKeys.accounts, 'waiting:' .. queue, -1) <= 0 then
    redis.call('HDEL', redisKeys.accounts, 'turn:' .. queue)
  elseif isServed and tonumber(turn) > getCounter(redisKeys.accounts, 'turn:' .. queue) then
    redis.call('HSET', redisKeys.accounts, 'turn:' .. queue, turn)
  end
end

-- Gives a queued execution its job again, in its old turn. This does nothing if it still has one.
local function restoreJob(id)
  addJob(id, math.min(tonumber(getField(id, 'turn') or 1), LOWEST_PRIORITY))
end

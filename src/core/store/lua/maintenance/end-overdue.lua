-- Ends a batch of executions whose deadline has passed: no worker took them in time, or their worker fell silent.
--
-- Arguments:
--   mayLoseWorkers?       set if running executions may be ended too
--   queueTimeoutOutcome   the outcome, as JSON, of one that no worker took
--   parkedOutcome         the outcome of one that waited for its owner to get below the stored limit
--   heldOutcome           the outcome of one that waited for its owner's other executions to end
--   workerLostOutcome     the outcome of one whose worker fell silent
--   cancelledOutcome      the outcome of such a one that the caller had cancelled
--   emptyOutput           the output to store with each, as JSON
-- Reply: { { 'queue_timeout' | 'worker_lost' | 'cancelled', prior state }, ... }.

--- @include "clock"
--- @include "lifecycle"
--- @include "record"

local BATCH_SIZE = 500
local APPROVAL_RECHECK_MS = 60000

local function reasonAndOutcome(id)
  if getField(id, 'status') == 'queued' then
    return 'queue_timeout', args.queueTimeoutOutcome
  end
  if getField(id, 'cancel') then
    return 'cancelled', args.cancelledOutcome
  end
  return 'worker_lost', args.workerLostOutcome
end

local function endExecution(id)
  local prior = priorState(id)
  local reason, outcome = reasonAndOutcome(id)
  if redis.call('ZSCORE', redisKeys.ownerParked(getField(id, 'owner')), id) then
    outcome = args.parkedOutcome
  elseif isHeld(id) then
    outcome = args.heldOutcome
  end
  -- An execution that never started may be submitted again under the same idempotency key.
  if getField(id, 'attempts') == '0' then
    freeIdempotencyKey(id)
  end
  local status = reason == 'cancelled' and 'cancelled' or 'error'
  finishWithoutWorker(id, status, outcome, args.emptyOutput)
  return { reason, prior }
end

local ended = {}
for _, id in ipairs(redis.call('ZRANGEBYSCORE', redisKeys.deadlines, 0, '(' .. nowMs, 'LIMIT', 0, BATCH_SIZE)) do
  if not isOpen(id) then
    redis.call('ZREM', redisKeys.deadlines, id)
  elseif getField(id, 'awaitsApproval') then
    -- approvals/close-overdue.lua ends it, as a denial.
    redis.call('ZREM', redisKeys.deadlines, id)
    redis.call('ZADD', redisKeys.deadlines, nowMs + APPROVAL_RECHECK_MS, id)
  elseif getField(id, 'status') == 'queued' or args.mayLoseWorkers then
    table.insert(ended, endExecution(id))
  end
end
return ended

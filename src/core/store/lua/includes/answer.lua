-- Closes an approval, and lets its execution go on or ends it. The script must have the arguments `refusedOutcome` and
-- `emptyOutput`, both JSON.

--- @include "approval"
--- @include "clock"
--- @include "lifecycle"
--- @include "queue"
--- @include "record"

-- Returns the prior state of an execution that this has ended, or false.
local function settleApproval(id, status, actor, reason)
  closeApproval(id, status, actor, reason)
  local executionId = getApprovalFields(id, 'execution')
  if not executionId or not getField(executionId, 'awaitsApproval') then
    return false
  end
  if status == 'approved' then
    deleteFields(executionId, 'awaitsApproval')
    setFields(executionId, 'approved', 1, 'queuedAt', nowMs)
    redis.call('ZADD', redisKeys.deadlines, nowMs + getField(executionId, 'queueTimeoutMs'), executionId)
    restoreJob(executionId)
    return false
  end
  local prior = priorState(executionId)
  -- Nobody has seen an expired request, so its caller may ask again under the same idempotency key.
  if status == 'expired' then
    freeIdempotencyKey(executionId)
  end
  finishWithoutWorker(executionId, 'error', args.refusedOutcome, args.emptyOutput)
  return prior
end

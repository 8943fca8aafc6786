-- Erases one batch of a revoked API key, or else some of its single executions, the running ones first.
--
-- Arguments: none.
-- Reply: { prior state, ... }, which may be empty, or nil once no revoked key is left to clean up.

--- @include "activity"
--- @include "approval"
--- @include "batch"
--- @include "delivery"
--- @include "lifecycle"
--- @include "record"

local BATCH_SIZE = 200

local owner = redis.call('HKEYS', redisKeys.revokedOwners)[1]
if not owner then
  return nil
end

-- The time of the revocation is in milliseconds, and the indexes are in microseconds.
local revokedAtMicros = redis.call('HGET', redisKeys.revokedOwners, owner) .. '999'

local function createdBeforeRevocation(index)
  return redis.call('ZRANGEBYSCORE', index, 0, revokedAtMicros, 'LIMIT', 0, BATCH_SIZE)
end

local batchId = createdBeforeRevocation(redisKeys.ownerBatches(owner))[1]
if batchId then
  local erasedItems = eraseBatch(batchId)
  deleteDelivery(batchId)
  return erasedItems
end

local ids = createdBeforeRevocation(redisKeys.ownerExecutionsByStatus(owner, 'running'))
if #ids == 0 then
  ids = createdBeforeRevocation(redisKeys.ownerExecutions(owner))
end
if #ids == 0 then
  redis.call('HDEL', redisKeys.revokedOwners, owner)
  redis.call('HDEL', redisKeys.storedLimits, owner)
  deleteActivity(owner)
  deleteClosedApprovals(owner)
end

local erased = {}
for _, id in ipairs(ids) do
  if getField(id, 'owner') then
    table.insert(erased, eraseExecution(id))
  else
    deleteExecution(owner, id)
  end
end
return erased

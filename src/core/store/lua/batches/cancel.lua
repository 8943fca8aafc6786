-- Cancels the open items of a running batch. Its runner then gives the rest their results, and ends it.
--
-- Arguments:
--   id                 the batch's id
--   owner              the id of the API key that asks
--   cancelledOutcome   the outcome to store for a queued item, as JSON
--   emptyOutput        the output to store with it, as JSON
-- Reply: { the prior state of an open item, ... }, or nil if the owner has no such batch.

--- @include "batch"
--- @include "lifecycle"

local id = args.id
if getBatchFields(id, 'owner') ~= args.owner then
  return nil
end

local cancelled = {}
if getBatchCount(id, 'ended') == getBatchCount(id, 'total') then
  return cancelled
end
-- Removing the field first makes a full Redis accept the writes.
redis.call('HDEL', redisKeys.batch(id), 'cancel')
redis.call('HSET', redisKeys.batch(id), 'cancel', 1)
for _, itemId in ipairs(redis.call('SMEMBERS', redisKeys.batchOpen(id))) do
  table.insert(cancelled, cancelExecution(itemId, args.cancelledOutcome, args.emptyOutput))
end
redis.call('PUBLISH', redisChannels.batch, id)
return cancelled

-- Removes a delivery, or sets the time of its next try.
--
-- Arguments:
--   id              the id of its execution or batch
--   retryAfterMs?   how long from now to try again
-- Reply: nil.

--- @include "clock"
--- @include "delivery"

local owner = redis.call('HGET', redisKeys.delivery(args.id), 'owner')
if owner and args.retryAfterMs then
  -- Beginning with a removal makes a full Redis accept the writes.
  redis.call('ZREM', redisKeys.ownerDeliveries(owner), args.id)
  redis.call('ZADD', redisKeys.ownerDeliveries(owner), nowMs + args.retryAfterMs, args.id)
  rescheduleOwner(owner)
else
  deleteDelivery(args.id)
end

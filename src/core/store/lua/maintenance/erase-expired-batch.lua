-- Erases one batch whose results have expired.
--
-- Arguments: none.
-- Reply: 1, or 0 if there is no such batch.

--- @include "batch"
--- @include "clock"

local id = redis.call('ZRANGEBYSCORE', redisKeys.batchExpirations, 0, '(' .. nowMs, 'LIMIT', 0, 1)[1]
if not id then
  return 0
end
eraseBatch(id)
return 1

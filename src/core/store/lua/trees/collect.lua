-- Closes a few drafts whose processes have died, and deletes a few trees whose deletion was put off.
--
-- Arguments: none.
-- Reply: nil.

--- @include "trees"

local BATCH_SIZE = 20

for _, id in ipairs(redis.call('ZRANGEBYSCORE', redisKeys.drafts, 0, nowMs, 'LIMIT', 0, BATCH_SIZE)) do
  closeDraft(id)
end
for _, id in ipairs(redis.call('SRANDMEMBER', redisKeys.unheldTrees, BATCH_SIZE)) do
  deleteTreeIfUnheld(id)
end

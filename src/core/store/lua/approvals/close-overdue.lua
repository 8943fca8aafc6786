-- Closes a batch of approvals that nobody has answered in time, or whose worker fell silent, and deletes old ones.
--
-- Arguments:
--   refusedOutcome   the outcome of an execution whose approval has expired, as JSON
--   emptyOutput      the output to store with it, as JSON
-- Reply: { the prior state of an execution that it ended, ... }.

--- @include "answer"

local BATCH_SIZE = 200

local ended = {}
for _, id in ipairs(redis.call('ZRANGEBYSCORE', redisKeys.approvalDeadlines, 0, nowMs, 'LIMIT', 0, BATCH_SIZE)) do
  local status, expiresAt = getApprovalFields(id, 'status', 'expiresAt')
  if status == 'pending' then
    ended[#ended + 1] = settleApproval(id, tonumber(expiresAt) <= nowMs and 'expired' or 'withdrawn') or nil
  else
    deleteApproval(id)
  end
end
return ended

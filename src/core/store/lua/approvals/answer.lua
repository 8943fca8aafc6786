-- Stores a person's answer. Only the first counts.
--
-- Arguments:
--   id               the approval's id
--   status           'approved' or 'denied'
--   reason?          why it is denied
--   actor            an Actor, as JSON
--   actorId?         the id of the admin key that answers
--   refusedOutcome   the outcome of an execution that is denied, as JSON
--   emptyOutput      the output to store with it, as JSON
-- Reply: { 'answered' | 'closed' | 'own', the record as JSON, the prior state of an execution that it ended or nil }, or nil
--   if there is no such approval.

--- @include "answer"

local id = args.id
local owner, status, expiresAt = getApprovalFields(id, 'owner', 'status', 'expiresAt')
if not owner then
  return nil
end

local outcome = 'answered'
local prior = false
if status ~= 'pending' or tonumber(expiresAt) <= nowMs then
  outcome = 'closed'
elseif args.status == 'approved' and args.actorId == owner then
  outcome = 'own'
else
  prior = settleApproval(id, args.status, cjson.decode(args.actor), args.reason)
end
return { outcome, hashAsJson(redisKeys.approval(id)), prior }

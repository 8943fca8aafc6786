-- Opens a sandbox's approval if it is new, and says what has become of it. Its worker repeats the call while it waits.
--
-- Arguments:
--   owner         the API key's id
--   keyName       the API key's name
--   sandbox       the sandbox's id
--   approval      a NewApproval, as JSON
--   closeAs?      'expired' or 'withdrawn', if the worker waits no longer
-- Reply: { its status, the reason or nil }, or nil if the owner has too many approvals pending.

--- @include "approval"
--- @include "clock"

-- An api withdraws the approval if its worker is silent for this long.
local SILENCE_MS = 15000

local asked = cjson.decode(args.approval)
local id = asked.id

if not getApprovalFields(id, 'owner') then
  if args.closeAs then
    return { args.closeAs, false }
  end
  if not hasRoomForApproval(args.owner, asked) then
    return nil
  end
  openApproval(args.owner, args.keyName, asked, 'sandbox', args.sandbox)
end

local status, expiresAt = getApprovalFields(id, 'status', 'expiresAt')
if args.closeAs or tonumber(expiresAt) <= nowMs then
  closeApproval(id, args.closeAs or 'expired')
elseif status == 'pending' then
  redis.call('ZREM', redisKeys.approvalDeadlines, id)
  redis.call('ZADD', redisKeys.approvalDeadlines, math.min(expiresAt, nowMs + SILENCE_MS), id)
end
return { getApprovalFields(id, 'status', 'reason') }

-- Says what has become of a sandbox's approval, and notes that its worker is still waiting.
--
-- Arguments:
--   id         the approval's id
--   closeAs?   'expired' or 'withdrawn', if the worker waits no longer
-- Reply: { its status, the reason or nil }, or nil if there is no such approval.

--- @include "approval"
--- @include "clock"

local id = args.id
local status, expiresAt = getApprovalFields(id, 'status', 'expiresAt')
if not status then
  return nil
end
if args.closeAs or tonumber(expiresAt) <= nowMs then
  closeApproval(id, args.closeAs or 'expired')
elseif status == 'pending' then
  renewApproval(id)
end
return { getApprovalFields(id, 'status', 'reason') }

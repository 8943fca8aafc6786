-- Opens a sandbox's approval. Repeating the call is safe.
--
-- Arguments:
--   owner      the API key's id
--   keyName    the API key's name
--   sandbox    the sandbox's id
--   approval   a NewApproval, as JSON
-- Reply: 1, or 0 if the owner has no room for it.

--- @include "approval"
--- @include "usage"

local asked = cjson.decode(args.approval)
if getApprovalFields(asked.id, 'owner') then
  return 1
end
local roomBytes = redisRoomBelow(MAX_MEMORY_SHARE_FOR_WORK)
if roomBytes < 0 or hasUsedRedisShare(args.owner, roomBytes) or not hasRoomForApproval(args.owner, asked) then
  return 0
end
openApproval(args.owner, args.keyName, asked, 'sandbox', args.sandbox)
renewApproval(asked.id)
return 1

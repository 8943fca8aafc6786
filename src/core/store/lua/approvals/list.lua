-- Reads one page of some owners' approvals, newest first.
--
-- Arguments:
--   owners    a JSON array of the API keys' ids
--   status?   the only status to list
--   limit     the largest number of approvals to return
--   cursor?   the cursor that the previous page returned
-- Reply: { the next cursor or nil, { { id, the record as JSON }, ... } }.

--- @include "page"
--- @include "record"

local indexOf = args.status == 'pending' and redisKeys.ownerPendingApprovals or redisKeys.ownerApprovals

return readPage(indexesOf(args.owners, indexOf), function(id)
  local key = redisKeys.approval(id)
  if args.status and redis.call('HGET', key, 'status') ~= args.status then
    return false, 0
  end
  local record = hashAsJson(key)
  return { id, record }, #record
end)

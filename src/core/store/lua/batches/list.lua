-- Reads one page of some owners' batches, newest first.
--
-- Arguments:
--   owners    a JSON array of the API keys' ids
--   limit     the largest number of batches to return
--   cursor?   the cursor that the previous page returned
-- Reply: { the next cursor or nil, { { id, the record as JSON }, ... } }.

--- @include "page"
--- @include "record"

return readPage(indexesOf(args.owners, redisKeys.ownerBatches), function(id)
  local record = hashAsJson(redisKeys.batch(id))
  return { id, record }, #record
end)

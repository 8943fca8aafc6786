-- Finds a batch's results from one position on.
--
-- Arguments:
--   id         the batch's id
--   owner      the id of the API key that asks
--   position   how many results to pass over
-- Reply:
--   { the batch's status, its expiry or nil, the BatchFile that has that result or nil, { a record as JSON, ... } }. There
--   are records only if there is no file. The reply is nil if the owner has no such batch.

--- @include "batch"
--- @include "batch-tail"

local id = args.id
local owner, status, expiresAt = getBatchFields(id, 'owner', 'status', 'expiresAt')
if owner ~= args.owner then
  return nil
end

local offsetInTail = args.position - getBatchCount(id, 'archived')
if offsetInTail < 0 then
  return { status, expiresAt, findBatchFile(redisKeys.batchResults(id), args.position), {} }
end
return { status, expiresAt, false, readTail(id, offsetInTail) }

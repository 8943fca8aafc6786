-- Undoes a create whose reply never came, whether or not Redis has run that create yet. If it has not, the batch's files
-- are left to the sweep of storage.
--
-- Arguments:
--   id   the batch's id
-- Reply: nil.

--- @include "batch"
--- @include "delivery"
--- @include "retraction"

local owner, isRepeated = getBatchFields(args.id, 'owner', 'repeated')
if not owner then
  markRetracted(args.id)
elseif not isRepeated then
  eraseBatch(args.id)
  deleteDelivery(args.id)
end

-- Removes a batch and all its data, whatever its state.
--
-- Arguments:
--   id      the batch's id
--   owner   the id of the API key that asks
-- Reply: { the prior state of an open item, ... }, or nil if the owner has no such batch.

--- @include "batch"
--- @include "delivery"

if getBatchFields(args.id, 'owner') ~= args.owner then
  return nil
end
local erased = eraseBatch(args.id)
deleteDelivery(args.id)
return erased

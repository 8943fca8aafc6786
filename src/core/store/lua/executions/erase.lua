-- Removes an execution and all its data, whatever its state.
--
-- Arguments:
--   id      the execution's id
--   owner   the id of the API key that asks
-- Reply: the execution's prior state, or nil if the owner has no such single execution.

--- @include "lifecycle"
--- @include "record"

local owner, batchId = getFields(args.id, 'owner', 'batch')
if owner ~= args.owner or batchId then
  return nil
end
return eraseExecution(args.id)

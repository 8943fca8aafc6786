-- Ends a queued execution, or asks the worker of a running one to stop it.
--
-- Arguments:
--   id                 the execution's id
--   owner              the id of the API key that asks
--   cancelledOutcome   the outcome to store for a queued execution, as JSON
--   emptyOutput        the output to store with it, as JSON
-- Reply: the execution's prior state, or nil if the owner has no such single execution.

--- @include "lifecycle"
--- @include "record"

local owner, batchId = getFields(args.id, 'owner', 'batch')
if owner ~= args.owner or batchId then
  return nil
end
return cancelExecution(args.id, args.cancelledOutcome, args.emptyOutput)

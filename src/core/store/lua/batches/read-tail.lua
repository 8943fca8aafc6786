-- Reads the results that are to be archived next.
--
-- Arguments:
--   id   the batch's id
-- Reply: { the position of the first, { a record as JSON, ... } }.

--- @include "batch-tail"
--- @include "counters"

return { getCounter(redisKeys.batch(args.id), 'archived'), readTail(args.id, 0) }

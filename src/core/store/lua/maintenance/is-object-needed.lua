-- Tells whether an object in storage must be kept.
--
-- Arguments:
--   id?         the id of the execution that the object was written for, unless it was written for a batch
--   batchId     the id of the batch that may have it
--   objectKey   the object's key
-- Reply: 1 if a record points to the object, or its execution is open and may yet point to it, and otherwise 0.

--- @include "record"

if args.id and (isOpen(args.id) or redis.call('HEXISTS', redisKeys.executionObjects(args.id), args.objectKey) == 1) then
  return 1
end
return redis.call('SISMEMBER', redisKeys.batchObjects(args.batchId), args.objectKey)

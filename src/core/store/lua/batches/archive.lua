-- Replaces the first records of a batch's tail with the file in storage that has them. Repeating the call is safe.
--
-- Arguments:
--   id          the batch's id
--   first       the position of the first of them
--   count       how many they are
--   file        the file's key
--   fileBytes   its size
-- Reply: nil.

--- @include "batch"
--- @include "record"

local id = args.id
if getBatchFields(id, 'status') ~= 'running' or getBatchCount(id, 'archived') ~= tonumber(args.first) then
  discardUnlessAdopted(id, args.file)
  return nil
end

local indexes = {}
for _ = 1, tonumber(args.count) do
  local itemId = redis.call('LPOP', redisKeys.batchTail(id))
  local index, outputFile = getFields(itemId, 'index', 'outputFile')
  table.insert(indexes, index)
  if outputFile then
    adoptObject(id, outputFile, redis.call('HGET', redisKeys.executionObjects(itemId), outputFile))
    redis.call('HDEL', redisKeys.executionObjects(itemId), outputFile)
  end
  redis.call('HINCRBY', redisKeys.batch(id), 'tailBytes', -deleteEndedItem(itemId))
end
addResultsFile(id, args.file, args.fileBytes, indexes)

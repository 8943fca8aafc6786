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

local function moveToBatch(itemId, objectKey)
  if objectKey then
    adoptObject(id, objectKey, redis.call('HGET', redisKeys.executionObjects(itemId), objectKey))
    redis.call('HDEL', redisKeys.executionObjects(itemId), objectKey)
  end
end

local indexes = {}
for _ = 1, tonumber(args.count) do
  local itemId = redis.call('LPOP', redisKeys.batchTail(id))
  local index, outputFile, requestFile = getFields(itemId, 'index', 'outputFile', 'requestFile')
  table.insert(indexes, index)
  moveToBatch(itemId, outputFile)
  moveToBatch(itemId, requestFile)
  redis.call('HINCRBY', redisKeys.batch(id), 'tailBytes', -deleteEndedItem(itemId))
end
addResultsFile(id, args.file, args.fileBytes, indexes)

-- Ends the next items of a cancelled batch without feeding them. Their results are already in a file in storage.
-- Repeating the call is safe.
--
-- Arguments:
--   id          the batch's id
--   first       the index of the first of them. All earlier items must have been archived
--   count       how many they are
--   file        the file's key
--   fileBytes   its size
-- Reply: nil.

--- @include "batch"

local id = args.id
local first = tonumber(args.first)
if getBatchFields(id, 'status') ~= 'running' or getBatchCount(id, 'archived') ~= first then
  discardUnlessAdopted(id, args.file)
  return nil
end

-- Beginning with a removal makes a full Redis accept the writes.
redis.call('DEL', redisKeys.batchTail(id))
local indexes = {}
for index = first, first + args.count - 1 do
  table.insert(indexes, index)
end
for _, name in ipairs({ 'fed', 'ended', 'count:cancelled' }) do
  redis.call('HINCRBY', redisKeys.batch(id), name, args.count)
end
addResultsFile(id, args.file, args.fileBytes, indexes)
redis.call('PUBLISH', redisChannels.batch, id)

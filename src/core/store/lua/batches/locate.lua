-- Says where each of some items of a batch is now.
--
-- Arguments:
--   id      the batch's id
--   owner   the id of the API key that asks
--   items   a JSON array of [index, execution id]
-- Reply:
--   { the batch's creation, its expiry or nil, { place, ... } }, or nil if the owner has no such batch. A place is
--   { 'record', the record as JSON, 0 }, or { 'results' | 'inputs', a BatchFile, the number of the line in the batch }. The
--   places stop at an index that the batch does not have, or when the records get large.

--- @include "batch"
--- @include "record"

local MAX_PAGE_BYTES = 1024 * 1024

local id = args.id
local owner, createdAt, expiresAt = getBatchFields(id, 'owner', 'createdAt', 'expiresAt')
if owner ~= args.owner then
  return nil
end

local function placeOf(index, itemId)
  if index >= getBatchCount(id, 'fed') then
    return { 'inputs', findBatchFile(redisKeys.batchInputs(id), index), index }
  end
  local position = redis.call('BITFIELD_RO', redisKeys.batchPositions(id), 'GET', 'u32', '#' .. index)[1] - 1
  if position < 0 then
    return { 'record', recordAsJson(itemId), 0 }
  end
  return { 'results', findBatchFile(redisKeys.batchResults(id), position), position }
end

local places = {}
local pageBytes = 0
for _, item in ipairs(cjson.decode(args.items)) do
  if item[1] >= getBatchCount(id, 'total') or pageBytes > MAX_PAGE_BYTES then
    break
  end
  local place = placeOf(item[1], item[2])
  table.insert(places, place)
  pageBytes = pageBytes + #place[2]
end
return { createdAt, expiresAt, places }

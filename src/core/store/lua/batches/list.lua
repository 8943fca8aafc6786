-- Reads one page of an owner's batches, newest first.
--
-- Arguments:
--   owner     the API key's id
--   limit     the largest number of batches to return
--   cursor?   the cursor that the previous page returned
-- Reply: { the next cursor or nil, { { id, the record as JSON }, ... } }.

--- @include "record"

-- A batch's metadata can be large, so a page also ends at this size.
local MAX_PAGE_BYTES = 1024 * 1024

local limit = tonumber(args.limit)
local maxScore = args.cursor and '(' .. args.cursor or '+inf'
local idsAndScores =
  redis.call('ZREVRANGEBYSCORE', redisKeys.ownerBatches(args.owner), maxScore, 0, 'WITHSCORES', 'LIMIT', 0, limit + 1)

local rows = {}
local pageBytes = 0
for i = 1, #idsAndScores, 2 do
  if #rows == limit or pageBytes > MAX_PAGE_BYTES then
    return { string.format('%.0f', idsAndScores[i - 1]), rows }
  end
  local record = hashAsJson(redisKeys.batch(idsAndScores[i]))
  table.insert(rows, { idsAndScores[i], record })
  pageBytes = pageBytes + #record
end
return { false, rows }

-- Reads one page of a list. However narrow a filter is, a page costs Redis a bounded time, and may so be short or empty.
-- The script must have the argument `limit`, and may have `cursor`.

--- @include "newest-first"

local MAX_PAGE_BYTES = 1024 * 1024
local MAX_SKIPPED = 1000

-- Returns one index for each owner in a JSON array.
local function indexesOf(ownersJson, indexOf)
  local indexes = {}
  for i, owner in ipairs(cjson.decode(ownersJson)) do
    indexes[i] = indexOf(owner)
  end
  return indexes
end

-- `rowOf` takes a member. It returns that one's row, or false to pass over it, and how many bytes it has read. `below` and
-- `from` bound the scores, and may be nil.
-- Returns { the next cursor or nil, { row, ... } }. A cursor is the score of the last member that was looked at.
local function readPage(indexes, rowOf, below, from)
  local limit = tonumber(args.limit)
  local rows = {}
  local pageBytes = 0
  local skipped = 0
  local cursor = args.cursor or below
  for member, score in newestFirst(indexes, cursor, from) do
    if pageBytes > MAX_PAGE_BYTES or skipped == MAX_SKIPPED then
      return { cursor, rows }
    end
    local row, bytes = rowOf(member)
    if row and #rows == limit then
      return { cursor, rows }
    elseif row then
      table.insert(rows, row)
    else
      skipped = skipped + 1
    end
    pageBytes = pageBytes + bytes
    cursor = score
  end
  return { false, rows }
end

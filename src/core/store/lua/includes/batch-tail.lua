-- Reads the records of a batch's items that have ended and are still in Redis.

--- @include "record"

local MAX_TAIL_PAGE_ITEMS = 256
local MAX_TAIL_PAGE_BYTES = 1024 * 1024

-- Returns a page of records as JSON, from this offset in the tail on.
local function readTail(id, offset)
  local records = {}
  local bytes = 0
  for _, itemId in ipairs(redis.call('LRANGE', redisKeys.batchTail(id), offset, offset + MAX_TAIL_PAGE_ITEMS - 1)) do
    local record = recordAsJson(itemId)
    table.insert(records, record)
    bytes = bytes + #record
    if bytes > MAX_TAIL_PAGE_BYTES then
      break
    end
  end
  return records
end

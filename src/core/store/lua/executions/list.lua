-- Reads one page of some owners' single executions, newest first.
--
-- Arguments:
--   owners      a JSON array of the API keys' ids
--   status?     the only status to list
--   language?   the only language to list
--   metadata?   a JSON array of [name, value], all of which an execution must have
--   from?       the earliest creation to list, in microseconds
--   below?      the first creation not to list
--   limit       the largest number of executions to return
--   cursor?     the cursor that the previous page returned
--   fields      the names of the record's fields to return, as a JSON array
-- Reply: { the next cursor or nil, { { id, { the values of the fields } }, ... } }.

--- @include "page"
--- @include "record"

local fields = cjson.decode(args.fields)
local wantedMetadata = cjson.decode(args.metadata or '[]')

local function indexOf(owner)
  return args.status and redisKeys.ownerExecutionsByStatus(owner, args.status) or redisKeys.ownerExecutions(owner)
end

local function hasWantedMetadata(specJson)
  if #wantedMetadata == 0 then
    return true
  end
  local metadata = cjson.decode(specJson).metadata
  for _, pair in ipairs(wantedMetadata) do
    if metadata[pair[1]] ~= pair[2] then
      return false
    end
  end
  return true
end

-- An expired record stays in the index until an api removes it.
local function rowOf(id)
  local status, language, specJson = getFields(id, 'status', 'language', 'header')
  if not status then
    return false, 0
  end
  local isListed = status == (args.status or status) and language == (args.language or language) and hasWantedMetadata(specJson)
  return isListed and { id, { getFields(id, unpack(fields)) } }, #specJson
end

return readPage(indexesOf(args.owners, indexOf), rowOf, args.below, args.from)

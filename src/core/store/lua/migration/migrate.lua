-- Brings one execution from format 1 or 2 to the current format. If its data is too large for Redis, the script changes
-- nothing, and the caller must copy that data to storage and call again with the file.
--
-- Arguments:
--   id                     the execution's id
--   owner?                 its owner, so that the indexes can be cleaned if the record has expired
--   recordVersion          the current format
--   maxInlineInputBytes    the size above which a request belongs in storage
--   maxInlineOutputBytes   the size above which an output and its events belong in storage
--   part?                  'input' or 'output': what the file holds
--   file?                  the key of that file in storage
--   fileBytes?             the size of that file
-- Reply: 'input' or 'output' if that part must be given as a file, or nil when nothing is left to do.

--- @include "clock"
--- @include "events"
--- @include "lifecycle"
--- @include "objects"
--- @include "record"
--- @include "usage"

local id = args.id
local owner, status, specJson, expiration = getFields(id, 'owner', 'status', 'header', 'expiration')

local function needsMigration()
  if not owner then
    return false
  end
  if isOpen(id) then
    return hasFormatBefore(id, args.recordVersion)
  end
  -- Only the earlier release ends an execution without writing an expiration, whatever the format of its record.
  return not expiration
end

local function isTooLargeForRedis(part)
  if part == 'input' then
    return #getField(id, 'input') > tonumber(args.maxInlineInputBytes)
  end
  local maxBytes = tonumber(args.maxInlineOutputBytes)
  local outputBytes = tonumber(getField(id, 'outputApart') or redis.call('HSTRLEN', redisKeys.execution(id), 'output'))
  -- The first test saves reading all the events of a large output.
  return outputBytes > maxBytes or outputBytes + eventBytes(id) > maxBytes
end

local function migrateOpen(file)
  local input = not file and getField(id, 'input')
  -- The first write is a removal, which makes a full Redis accept the rest.
  deleteFields(id, 'input')
  if file then
    attachInputFile(id, file, args.fileBytes)
  else
    setFields(id, 'input', input)
  end
  -- The old formats do not say whether the request has its own command, so it is assumed to need its language's
  -- compiler, if there is one.
  setFields(id, 'inputBytes', args.fileBytes or #input, 'compiles', 1)
  chargeOpenRecord(id, recordBytes(id) + (getField(id, 'reserved') or 0))
end

local function migrateEnded(file)
  closeExecution(id)
  if file then
    deleteFields(id, 'outputApart')
    redis.call('DEL', redisKeys.executionEvents(id), redisKeys.oldExecutionOutput(id))
    attachOutputFile(id, file, args.fileBytes)
  end
  redis.call('ZREM', redisKeys.ownerExecutionsByStatus(owner, 'queued'), id)
  redis.call('ZREM', redisKeys.ownerExecutionsByStatus(owner, 'running'), id)
  retainUntil(id, getField(id, 'expiresAt'))
end

-- The release that wrote the old formats kept the executions of a revoked key, so they are marked for erasure here.
-- The default key is exempt, because it keeps its id when it is replaced.
local function markOwnerIfRevoked()
  local keyName = getField(id, 'keyName')
  if owner == 'default' or not keyName then
    return
  end
  local apiKey = redis.call('HGET', redisKeys.apiKeys, keyName)
  if not apiKey or cjson.decode(apiKey).id ~= owner then
    redis.call('HSET', redisKeys.revokedOwners, owner, nowMs)
  end
end

local isNeeded = needsMigration()
local part = isOpen(id) and 'input' or 'output'
local file = args.file

-- While the caller wrote the file, the execution may have ended or expired, or another api may have migrated it.
if file and not (isNeeded and args.part == part) then
  discardObject(id, file)
  file = nil
end

if not owner then
  redis.call('DEL', redisKeys.oldExecutionOutput(id))
  if args.owner then
    deleteExecution(args.owner, id)
  end
end
if not isNeeded then
  return nil
end
if not file and isTooLargeForRedis(part) then
  return part
end

if part == 'input' then
  migrateOpen(file)
else
  migrateEnded(file)
  -- Setting an expiry that has already passed deletes the record at once.
  if not getField(id, 'owner') then
    return nil
  end
end
local language = cjson.decode(specJson).language
if language ~= cjson.null then
  setFields(id, 'language', language)
end
setStatus(id, status)
setFields(id, 'v', args.recordVersion)
markOwnerIfRevoked()

-- Counts the bytes that each owner keeps in Redis and in storage, and decides whether there is room for more.

--- @include "counters"
--- @include "record"

-- Redis keeps this much free from an execution's acceptance to its end, so that its outcome can always be stored.
local RESERVED_BYTES = 4096
-- Once Redis has used this share of its memory, new work is refused.
local MAX_MEMORY_SHARE_FOR_WORK = 0.8
-- Once Redis has used this share of its memory, all output goes to storage.
local MAX_MEMORY_SHARE_FOR_OUTPUT = 0.85
-- One owner may take this share of the room that the other owners have left, in Redis and on the disk.
local OWNER_SHARE = 0.75

-- Redis's count of used memory includes the arguments of this call, so what they carry needs no further room.
-- The room is unlimited if Redis does not report its memory, as when an access list forbids INFO.
local function redisRoomBelow(share)
  local info = redis.pcall('INFO', 'memory')
  if type(info) ~= 'string' then
    return math.huge
  end
  local usedBytes = tonumber(info:match('used_memory:(%d+)'))
  local capacityBytes = tonumber(info:match('maxmemory:(%d+)') or 0)
  if capacityBytes == 0 then
    -- With no maxmemory, Redis may use half of its machine, because a rewrite of its file can need as much again.
    capacityBytes = tonumber(info:match('total_system_memory:(%d+)') or 0) / 2
  end
  if not usedBytes or capacityBytes == 0 then
    return math.huge
  end
  return capacityBytes * share - usedBytes - getCounter(redisKeys.accounts, 'reserved')
end

local function hasUsedRedisShare(owner, roomBytes)
  local usedBytes = getCounter(redisKeys.usage, 'redis:' .. owner)
  return usedBytes > (usedBytes + roomBytes) * OWNER_SHARE
end

local function hasRoomForOutput(owner)
  local roomBytes = redisRoomBelow(MAX_MEMORY_SHARE_FOR_OUTPUT)
  return roomBytes >= 0 and not hasUsedRedisShare(owner, roomBytes)
end

-- An open execution counts against its owner's share of Redis, together with the room reserved for its outcome.
local function chargeOpenRecord(id, bytes)
  setFields(id, 'openBytes', bytes)
  addToCounter(redisKeys.usage, 'redis:' .. getField(id, 'owner'), bytes)
end

local function refundOpenRecord(id)
  local owner, reservedBytes, openBytes = getFields(id, 'owner', 'reserved', 'openBytes')
  deleteFields(id, 'reserved', 'openBytes')
  if reservedBytes then
    addToCounter(redisKeys.accounts, 'reserved', -reservedBytes)
  end
  if openBytes then
    addToCounter(redisKeys.usage, 'redis:' .. owner, -openBytes)
  end
end

-- This counts a result or a tree. The amounts are negative when it is removed.
local function chargeStored(owner, storedBytes, redisBytes)
  addToCounter(redisKeys.usage, 'stored', storedBytes)
  addToCounter(redisKeys.usage, 'stored:' .. owner, storedBytes)
  addToCounter(redisKeys.usage, 'redis:' .. owner, redisBytes)
end

-- The amount is negative when the file is removed.
local function chargeInputFile(owner, bytes)
  addToCounter(redisKeys.usage, 'inputs', bytes)
  addToCounter(redisKeys.usage, 'inputs:' .. owner, bytes)
end

local function storedBytesOf(owner)
  return getCounter(redisKeys.usage, 'stored:' .. owner)
end

local function storageBytesOf(owner)
  return storedBytesOf(owner) + getCounter(redisKeys.usage, 'inputs:' .. owner)
end

-- Returns how many bytes of the disk the owner may fill. Storage with no fixed size has no `capacityBytes`.
local function diskShareOf(owner, capacityBytes)
  if not capacityBytes then
    return math.huge
  end
  local totalBytes = getCounter(redisKeys.usage, 'stored') + getCounter(redisKeys.usage, 'inputs')
  return (capacityBytes - totalBytes + storageBytesOf(owner)) * OWNER_SHARE
end

-- Stores a limit that an api knows, so that workers' scripts can read it. A nil `bytes` removes the limit.
local function saveStoredLimit(name, bytes)
  if redis.call('HGET', redisKeys.storedLimits, name) == (bytes or false) then
    return
  end
  -- Removing the field first makes a full Redis accept the write.
  redis.call('HDEL', redisKeys.storedLimits, name)
  if bytes then
    redis.call('HSET', redisKeys.storedLimits, name, bytes)
  end
end

-- Queued requests don't count here. If they did, they could wait for room that only their own start would free.
local function isAtStoredLimit(owner)
  local quotaBytes, capacityBytes = unpack(redis.call('HMGET', redisKeys.storedLimits, owner, 'capacity'))
  local limitBytes = math.min(tonumber(quotaBytes) or math.huge, diskShareOf(owner, capacityBytes))
  return storedBytesOf(owner) >= limitBytes
end

-- Counts what each owner uses on each day.

--- @include "clock"

local DAY_MS = 24 * 60 * 60 * 1000
local USAGE_RETENTION_DAYS = 400

-- Returns the key of today's usage. The name is kept there, because usage outlives a revocation.
local function openDailyUsage(owner, keyName)
  local today = math.floor(nowMs / DAY_MS)
  local key = redisKeys.dailyUsage(today)
  if redis.call('HSETNX', key, 'name:' .. owner, keyName) == 1 then
    redis.call('PEXPIREAT', key, (today + USAGE_RETENTION_DAYS + 1) * DAY_MS)
  end
  return key
end

local function addDailyUsage(owner, keyName, counter, amount)
  redis.call('HINCRBY', openDailyUsage(owner, keyName), counter .. ':' .. owner, amount)
end

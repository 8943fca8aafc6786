-- Counts what has happened in the last hour, for the console's charts. activity.ts reads it.

--- @include "clock"

local ACTIVITY_INTERVAL_MS = 10000
local ACTIVITY_TTL_MS = 62 * 60 * 1000
-- Each bucket of latency is this many times as long as the one before.
local LATENCY_GROWTH = 1.2

local activityInterval = math.floor(nowMs % 60000 / ACTIVITY_INTERVAL_MS)

local function activityKeyOf(scope)
  return redisKeys.activity(scope, math.floor(nowMs / 60000))
end

local function deleteActivity(owner)
  for minutesAgo = 0, ACTIVITY_TTL_MS / 60000 do
    redis.call('DEL', redisKeys.activity(owner, math.floor(nowMs / 60000) - minutesAgo))
  end
end

local function countEnd(owner, status, latencyMs)
  local bucket = math.floor(math.log(math.max(latencyMs, 1)) / math.log(LATENCY_GROWTH))
  for _, scope in ipairs({ owner, '*' }) do
    local key = activityKeyOf(scope)
    redis.call('HINCRBY', key, activityInterval .. ':latency:' .. bucket, 1)
    if redis.call('HINCRBY', key, activityInterval .. ':status:' .. status, 1) == 1 then
      redis.call('PEXPIRE', key, ACTIVITY_TTL_MS)
    end
  end
end

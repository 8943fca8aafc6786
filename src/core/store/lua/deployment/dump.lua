-- Copies all of the deployment's keys at one moment, and stops deletion from storage from that moment on.
--
-- Arguments:
--   prefix   what every key of the deployment begins with
--   holdMs   how long deletion stays stopped, unless the mark is renewed
-- Reply: { { key, the time at which it expires or 0, its value as DUMP gives it }, ... }.

--- @include "clock"

-- These describe processes that are running, or browsers that are signed in, and would be wrong after a restore.
local function isTransient(key)
  local workerPrefix = redisKeys.worker('')
  local sessionPrefix = redisKeys.session('')
  return key == redisKeys.backup
    or key == redisKeys.answeringSince
    or key == redisKeys.workers
    or key:sub(1, #workerPrefix) == workerPrefix
    or key:sub(1, #sessionPrefix) == sessionPrefix
end

-- Beginning with a removal makes a full Redis accept the write.
redis.call('DEL', redisKeys.backup)
redis.call('SET', redisKeys.backup, nowMs, 'PX', args.holdMs)

local entries = {}
for _, key in ipairs(redis.call('KEYS', args.prefix .. '*')) do
  local ttlMs = redis.call('PTTL', key)
  local value = not isTransient(key) and redis.call('DUMP', key)
  if value then
    table.insert(entries, { key, ttlMs >= 0 and nowMs + ttlMs or 0, value })
  end
end
return entries

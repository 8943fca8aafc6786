-- Notes that Redis is answering, and settles some sandboxes whose time is up, and a small random sample of the rest.
--
-- Arguments: none.
-- Reply: nil.

--- @include "clock"
--- @include "sandbox"

-- A gap this long between heartbeats counts as an outage. It is shorter than any that lets a worker's status expire.
local OUTAGE_AFTER_MS = 5000
local SAMPLE_SIZE = 20
local MAX_DUE = 100

-- A full Redis allows PEXPIRE, and then accepts the writes that follow.
if redis.call('PEXPIRE', redisKeys.answeringSince, OUTAGE_AFTER_MS) == 0 then
  redis.call('SET', redisKeys.answeringSince, nowMs, 'PX', OUTAGE_AFTER_MS)
end
for _, id in ipairs(redis.call('ZRANGEBYSCORE', redisKeys.sandboxDeadlines, 0, nowMs, 'LIMIT', 0, MAX_DUE)) do
  keepIfAlive(id)
end
for _, id in ipairs(redis.call('SRANDMEMBER', redisKeys.sandboxes, SAMPLE_SIZE)) do
  keepIfAlive(id)
end

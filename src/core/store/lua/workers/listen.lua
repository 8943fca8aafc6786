-- Changes the queues whose new jobs a worker is told of.
--
-- Arguments:
--   listener   the id of the worker's `work` channel
--   join       a JSON array of the names of the queues that it has found empty
--   leave      the same, of those that it can take no job from now
-- Reply: the names of the queues in `join` that have got a job meanwhile.

--- @include "clock"
--- @include "listeners"

-- A worker joins again every second. One whose host is lost stays subscribed for long, so only this removes it.
local LISTENER_TTL_MS = 5000

local function hasJob(queue)
  return redis.call('EXISTS', redisKeys.queuePart(queue, 'prioritized'), redisKeys.queuePart(queue, 'wait')) > 0
end

for _, queue in ipairs(cjson.decode(args.leave)) do
  redis.call('ZREM', redisKeys.queueListeners(queue), args.listener)
  -- This worker may be the only one that was told of the job.
  if hasJob(queue) then
    wakeListeners(queue)
  end
end

local withJobs = {}
for _, queue in ipairs(cjson.decode(args.join)) do
  local listeners = redisKeys.queueListeners(queue)
  -- Beginning with a removal makes a full Redis accept the writes below.
  redis.call('ZREM', listeners, args.listener)
  redis.call('ZREMRANGEBYSCORE', listeners, 0, nowMs - LISTENER_TTL_MS)
  redis.call('ZADD', listeners, nowMs, args.listener)
  redis.call('PEXPIRE', listeners, LISTENER_TTL_MS)
  if hasJob(queue) then
    table.insert(withJobs, queue)
  end
end
return withJobs

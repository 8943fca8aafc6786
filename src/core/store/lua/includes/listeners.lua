-- Tells a few of the workers that wait on a queue that it has a job. If all of them were told, each job would cost a claim
-- from every idle worker. One that turns out to have no room wakes others in turn: see workers/listen.lua.

-- With two, one worker that has frozen delays no job.
local LISTENERS_WOKEN = 2

local function wakeListeners(queue)
  local listeners = redisKeys.queueListeners(queue)
  local hasFoundDead = true
  while hasFoundDead do
    hasFoundDead = false
    for _, listener in ipairs(redis.call('ZRANDMEMBER', listeners, LISTENERS_WOKEN)) do
      if redis.call('PUBLISH', redisChannels.work(listener), queue) == 0 then
        redis.call('ZREM', listeners, listener)
        hasFoundDead = true
      end
    end
  end
end

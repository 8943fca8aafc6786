-- Tells a few of the workers that wait on a queue that it has a job. If all of them were told, each job would cost a claim
-- from every idle worker. One that turns out to have no room passes the word on: see workers/listen.lua.

-- The second is for when the first has frozen.
local LISTENERS_WOKEN = 2

local function wakeListeners(queue)
  local listeners = redisKeys.queueListeners(queue)
  local hasFoundDead = true
  while hasFoundDead do
    hasFoundDead = false
    for _, listener in ipairs(redis.call('SRANDMEMBER', listeners, LISTENERS_WOKEN)) do
      if redis.call('PUBLISH', redisChannels.work(listener), queue) == 0 then
        redis.call('SREM', listeners, listener)
        hasFoundDead = true
      end
    end
  end
end

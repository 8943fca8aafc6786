-- Stops a create whose reply never came, in case Redis has not run it yet.

-- This is far longer than a command can wait in a socket.
local RETRACTION_TTL_MS = 60 * 60 * 1000

local function markRetracted(id)
  -- Beginning with a removal makes a full Redis accept this write and those that follow.
  redis.call('DEL', redisKeys.retracted(id))
  redis.call('SET', redisKeys.retracted(id), 1, 'PX', RETRACTION_TTL_MS)
end

-- Notes which images a worker wants, and erases those that no worker has wanted for long.
--
-- Arguments:
--   fields      a JSON array of fields of `images`
--   keptForMs   how long an image lasts after it was last wanted
-- Reply: nil.

--- @include "image"

local unwantedSinceMs = nowMs - args.keptForMs
-- While the whole deployment was down, no worker could say what it wants. So every image then gets its time anew.
local wasDown = redis.call('ZCOUNT', redisKeys.imagesWanted, nowMs - args.keptForMs / 2, '+inf') == 0
local wanted = wasDown and redis.call('HKEYS', redisKeys.images) or cjson.decode(args.fields)
for _, field in ipairs(wanted) do
  redis.call('ZADD', redisKeys.imagesWanted, 'XX', nowMs, field)
end
for _, field in ipairs(redis.call('ZRANGEBYSCORE', redisKeys.imagesWanted, 0, unwantedSinceMs)) do
  eraseImage(field)
end

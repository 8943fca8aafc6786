-- Notes which images a worker wants, and erases those that no worker has wanted for long.
--
-- Arguments:
--   fields      a JSON array of fields of `images`
--   keptForMs   how long an image lasts after it was last wanted
-- Reply: nil.

--- @include "image"

if redis.call('EXISTS', redisKeys.images) == 0 then
  return
end
local unwantedSinceMs = nowMs - args.keptForMs
-- While the whole deployment was down, no worker could say what it wants. So every image then gets its time anew.
local wasDown = redis.call('DEL', redisKeys.imagesReviewed) == 0
redis.call('SET', redisKeys.imagesReviewed, 1, 'PX', math.floor(args.keptForMs / 2))
local wanted = wasDown and redis.call('HKEYS', redisKeys.images) or cjson.decode(args.fields)
for _, field in ipairs(wanted) do
  redis.call('ZADD', redisKeys.imagesWanted, 'XX', nowMs, field)
end
for _, field in ipairs(redis.call('ZRANGEBYSCORE', redisKeys.imagesWanted, 0, unwantedSinceMs)) do
  eraseImage(field)
end

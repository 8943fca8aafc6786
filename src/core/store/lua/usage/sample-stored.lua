-- Raises today's peak of stored bytes for each owner that now has more.
--
-- Arguments:
--   keys   a JSON array of [owner, key name]
-- Reply: nil.

--- @include "counters"
--- @include "daily-usage"

for _, apiKey in ipairs(cjson.decode(args.keys)) do
  local owner, keyName = unpack(apiKey)
  local storedBytes = getCounter(redisKeys.usage, 'stored:' .. owner)
  if storedBytes > 0 then
    local usage = openDailyUsage(owner, keyName)
    if storedBytes > getCounter(usage, 'storedBytes:' .. owner) then
      redis.call('HSET', usage, 'storedBytes:' .. owner, storedBytes)
    end
  end
end

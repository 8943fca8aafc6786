-- Adds what a worker has measured to today's usage. Repeating the call is safe.
--
-- Arguments:
--   worker    the worker's id
--   number    the report's number, which grows with each new one
--   amounts   a JSON array of [owner, key name, counter, amount]
-- Reply: nil.

--- @include "daily-usage"

local mark = redisKeys.usageReport(args.worker)
if tonumber(redis.call('GET', mark) or 0) >= tonumber(args.number) then
  return nil
end
-- Beginning with a removal makes a full Redis accept the writes.
redis.call('DEL', mark)
redis.call('SET', mark, args.number, 'PX', DAY_MS)
for _, entry in ipairs(cjson.decode(args.amounts)) do
  addDailyUsage(unpack(entry))
end

-- Renews a worker's hold on a build, and adds to the build's log. Sending the same entries again adds nothing.
--
-- Arguments:
--   id        the build's id
--   worker    the worker's id
--   offset    how many entries come before these
--   entries   a JSON array of entries, each itself JSON
-- Reply: 1, or nil if the build has ended or is gone.

--- @include "template"

if not isBuildOf(args.worker, args.id) then
  return nil
end
-- Beginning with a removal makes a full Redis accept the writes.
redis.call('ZREM', redisKeys.buildDeadlines, args.id)
redis.call('ZADD', redisKeys.buildDeadlines, nowMs + BUILD_LEASE_MS, args.id)
local entries = cjson.decode(args.entries)
local bytes = 0
for i = redis.call('LLEN', redisKeys.buildLog(args.id)) - args.offset + 1, #entries do
  redis.call('RPUSH', redisKeys.buildLog(args.id), entries[i])
  bytes = bytes + #entries[i]
end
if bytes > 0 then
  chargeBuild(args.id, bytes)
end
return 1

-- Keeps a draft open for longer, unless it has been closed.
--
-- Arguments:
--   id      the draft's id
--   ttlMs   how long it lasts from now
-- Reply: nil.

--- @include "clock"

if redis.call('ZREM', redisKeys.drafts, args.id) == 1 then
  redis.call('ZADD', redisKeys.drafts, nowMs + args.ttlMs, args.id)
end

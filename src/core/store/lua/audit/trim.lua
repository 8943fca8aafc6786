-- Removes the entries of one part of the audit log that are too many or too old.
--
-- Arguments:
--   part          the part
--   entries       how many entries it keeps
--   retentionMs   how long it keeps each
-- Reply: nil.

--- @include "clock"

local log = redisKeys.audit(args.part)
redis.call('ZREMRANGEBYRANK', log, 0, -args.entries - 1)
redis.call('ZREMRANGEBYSCORE', log, '-inf', string.format('%.0f', nowMicros - args.retentionMs * 1000))

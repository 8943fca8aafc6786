-- Removes the entries of one category of the audit log that are too many or too old.
--
-- Arguments:
--   category      the category
--   entries       how many entries it keeps
--   retentionMs   how long it keeps each
-- Reply: nil.

--- @include "clock"

local log = redisKeys.audit(args.category)
redis.call('ZREMRANGEBYRANK', log, 0, -args.entries - 1)
redis.call('ZREMRANGEBYSCORE', log, '-inf', string.format('%.0f', nowMicros - args.retentionMs * 1000))

-- Stores a session of the console's, and ends the key's oldest ones beyond a bound.
--
-- Arguments:
--   id            the SHA-256 of the page's token
--   owner         the id of the API key
--   session       a StoredSession, as JSON
--   lifetimeMs    how long it lasts
--   maxSessions   how many the key may have
-- Reply: nil.

--- @include "clock"

local index = redisKeys.ownerSessions(args.owner)

-- Beginning with a removal makes a full Redis accept the writes, so that the operator can sign in and make room.
redis.call('ZREMRANGEBYSCORE', index, '-inf', string.format('%.0f', nowMicros - args.lifetimeMs * 1000))
redis.call('SET', redisKeys.session(args.id), args.session, 'PX', args.lifetimeMs)
redis.call('ZADD', index, string.format('%.0f', nowMicros), args.id)
redis.call('PEXPIRE', index, args.lifetimeMs)

for _, id in ipairs(redis.call('ZRANGE', index, 0, -args.maxSessions - 1)) do
  redis.call('DEL', redisKeys.session(id))
  redis.call('ZREM', index, id)
end
return nil

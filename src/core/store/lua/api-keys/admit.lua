-- Checks an API key, and counts one request against its rate limit.
--
-- Arguments:
--   hash?               the SHA-256 of the key
--   owner?              otherwise its id, for a request that has shown another token of that key's
--   requestsPerSecond   the sustained rate
--   requestBurst        how many requests may come at once
-- Reply: { owner, the milliseconds to wait, which are 0 if the request is admitted }, or nil if there is no such key.
-- For a key that has expired, the wait is nil.

--- @include "api-key"
--- @include "rate"

local owner = args.owner or redis.call('HGET', redisKeys.apiKeyOwners, args.hash)
if not owner then
  return nil
end
if args.hash and hasExpired(args.hash) then
  return { owner, false }
end

local waitMs, debtMicros = weighRequest(owner)
if debtMicros then
  saveDebt(owner, debtMicros)
end
return { owner, waitMs }

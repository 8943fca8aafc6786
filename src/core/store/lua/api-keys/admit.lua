-- Checks an API key, and counts one request against its rate limit. The limiter is a generic cell rate algorithm: each
-- request adds one interval of debt, time pays the debt off, and a request that would exceed one burst is refused.
--
-- Arguments:
--   hash?               the SHA-256 of the key
--   owner?              otherwise its id, for a request that has shown another token of that key's
--   requestsPerSecond   the sustained rate
--   requestBurst        how many requests may come at once
-- Reply: { owner, the milliseconds to wait, which are 0 if the request is admitted }, or nil if the key is not valid.

--- @include "clock"

local owner = args.owner or redis.call('HGET', redisKeys.apiKeyOwners, args.hash)
if not owner then
  return nil
end

local function toMs(micros)
  return math.ceil(micros / 1000)
end

-- The write is allowed to fail, so that callers can still read from a full Redis and empty it.
local function saveDebt(debtMicros)
  local paidOffAt = string.format('%.0f', nowMicros + debtMicros)
  redis.pcall('SET', redisKeys.rate(owner), paidOffAt, 'PX', toMs(debtMicros) + 1)
end

local intervalMicros = 1000000 / tonumber(args.requestsPerSecond)
local maxDebtMicros = tonumber(args.requestBurst) * intervalMicros
local storedDebtMicros = tonumber(redis.call('GET', redisKeys.rate(owner)) or 0) - nowMicros
-- A debt from a time when the rate was slower counts for no more than one burst at the present rate.
local debtMicros = math.min(math.max(storedDebtMicros, 0), maxDebtMicros)
local waitMicros = debtMicros + intervalMicros - maxDebtMicros

if waitMicros <= 0 then
  saveDebt(debtMicros + intervalMicros)
  return { owner, 0 }
end
if storedDebtMicros > debtMicros then
  saveDebt(debtMicros)
end
return { owner, toMs(waitMicros) }

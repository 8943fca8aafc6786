-- Limits an owner's rate of requests, by the generic cell rate algorithm: each request adds one interval of debt, time pays
-- the debt off, and a request that would exceed one burst is refused. The script must have the arguments
-- `requestsPerSecond` and `requestBurst`.

--- @include "clock"

local function toMs(micros)
  return math.ceil(micros / 1000)
end

-- The write is allowed to fail, so that callers can still read from a full Redis and empty it.
local function saveDebt(owner, debtMicros)
  local paidOffAt = string.format('%.0f', nowMicros + debtMicros)
  redis.pcall('SET', redisKeys.rate(owner), paidOffAt, 'PX', toMs(debtMicros) + 1)
end

-- Returns how many milliseconds a request must wait, which is 0 if it is within the rate. Also returns the debt to save for
-- that outcome, or nil if the stored one stands.
local function weighRequest(owner)
  local intervalMicros = 1000000 / tonumber(args.requestsPerSecond)
  local maxDebtMicros = tonumber(args.requestBurst) * intervalMicros
  local storedDebtMicros = tonumber(redis.call('GET', redisKeys.rate(owner)) or 0) - nowMicros
  -- A debt from a time when the rate was slower counts for no more than one burst at the present rate.
  local debtMicros = math.min(math.max(storedDebtMicros, 0), maxDebtMicros)
  local waitMicros = debtMicros + intervalMicros - maxDebtMicros
  if waitMicros <= 0 then
    return 0, debtMicros + intervalMicros
  end
  return toMs(waitMicros), storedDebtMicros > debtMicros and debtMicros or nil
end

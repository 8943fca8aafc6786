-- Takes deliveries that are due, for one worker to try. A delivery whose worker dies is due again when its lease ends.
--
-- Arguments:
--   room          how many the worker can take
--   maxPerOwner   how many of one owner's it tries at once
--   sending       a JSON array with the owner of each that it is trying now
--   leaseMs       how long it may take over one
-- Reply: { { id, the delivery as JSON }, ... }.

--- @include "api-key"
--- @include "clock"
--- @include "delivery"
--- @include "record"

local MAX_OWNERS = 100

local sendingByOwner = {}
for _, owner in ipairs(cjson.decode(args.sending)) do
  sendingByOwner[owner] = (sendingByOwner[owner] or 0) + 1
end

local claimed = {}
for _, owner in ipairs(redis.call('ZRANGEBYSCORE', redisKeys.deliveryOwners, 0, nowMs, 'LIMIT', 0, MAX_OWNERS)) do
  local due = redisKeys.ownerDeliveries(owner)
  local count = math.min(args.room - #claimed, args.maxPerOwner - (sendingByOwner[owner] or 0))
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', due, 0, nowMs, 'LIMIT', 0, count)) do
    -- Beginning with a removal makes a full Redis accept the writes.
    redis.call('ZREM', due, id)
    if isKeyCurrent(redis.call('HGET', redisKeys.delivery(id), 'keyName'), owner) then
      redis.call('ZADD', due, nowMs + args.leaseMs, id)
      redis.call('HINCRBY', redisKeys.delivery(id), 'tries', 1)
      table.insert(claimed, { id, hashAsJson(redisKeys.delivery(id)) })
      rescheduleOwner(owner)
    else
      deleteDelivery(id)
    end
  end
end
return claimed

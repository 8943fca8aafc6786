-- Queues and removes the deliveries of webhooks.

--- @include "clock"
--- @include "counters"
--- @include "record"

local DELIVERY_VERSION = 1
-- A delivery costs Redis this much beyond its texts.
local DELIVERY_OVERHEAD_BYTES = 512

local function rescheduleOwner(owner)
  local soonest = redis.call('ZRANGE', redisKeys.ownerDeliveries(owner), 0, 0, 'WITHSCORES')[2]
  if soonest then
    redis.call('ZADD', redisKeys.deliveryOwners, soonest, owner)
  else
    redis.call('ZREM', redisKeys.deliveryOwners, owner)
  end
end

-- `key` is the record of an execution or a batch that has just ended. The delivery takes its webhook, if it has one, and
-- a copy of the rest, because the record may expire before the last try.
local function queueDelivery(id, key)
  local webhook, owner, keyName = unpack(redis.call('HMGET', key, 'webhook', 'owner', 'keyName'))
  if not webhook then
    return
  end
  redis.call('HDEL', key, 'webhook')
  local record = hashAsJson(key)
  local bytes = DELIVERY_OVERHEAD_BYTES + #webhook + #record
  redis.call(
    'HSET', redisKeys.delivery(id),
    'v', DELIVERY_VERSION,
    'owner', owner,
    'keyName', keyName,
    'webhook', webhook,
    'record', record,
    'tries', 0,
    'chargedBytes', bytes
  )
  addToCounter(redisKeys.usage, 'redis:' .. owner, bytes)
  redis.call('ZADD', redisKeys.ownerDeliveries(owner), nowMs, id)
  rescheduleOwner(owner)
  redis.call('PUBLISH', redisChannels.deliveries, 'due')
end

-- Does nothing if there is no such delivery.
local function deleteDelivery(id)
  local owner, bytes = unpack(redis.call('HMGET', redisKeys.delivery(id), 'owner', 'chargedBytes'))
  if not owner then
    return
  end
  redis.call('DEL', redisKeys.delivery(id))
  addToCounter(redisKeys.usage, 'redis:' .. owner, -bytes)
  redis.call('ZREM', redisKeys.ownerDeliveries(owner), id)
  rescheduleOwner(owner)
end

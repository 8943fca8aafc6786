-- Notes how many executions are waiting, and how many workers are ready.
--
-- Arguments:
--   readyWorkers   how many workers are ready
-- Reply: nil.

--- @include "activity"
--- @include "counters"

local queuedByScope = {}

local function addQueued(owner, count)
  queuedByScope[owner] = (queuedByScope[owner] or 0) + count
  queuedByScope['*'] = (queuedByScope['*'] or 0) + count
end

local function notePeak(scope, name, value)
  local key = activityKeyOf(scope)
  local field = activityInterval .. ':' .. name
  if value > tonumber(redis.call('HGET', key, field) or -1) then
    redis.call('HSET', key, field, value)
    redis.call('PEXPIRE', key, ACTIVITY_TTL_MS)
  end
end

local accounts = redis.call('HGETALL', redisKeys.accounts)
for i = 1, #accounts, 2 do
  local owner = accounts[i]:match('^executions:(.+)$')
  if owner then
    addQueued(owner, tonumber(accounts[i + 1]))
  end
end
for _, id in ipairs(redis.call('SMEMBERS', redisKeys.runningBatches)) do
  local owner, total, fed, queued = unpack(redis.call('HMGET', redisKeys.batch(id), 'owner', 'total', 'fed', 'queued'))
  addQueued(owner, total - (fed or 0) + (queued or 0))
end

for scope, count in pairs(queuedByScope) do
  notePeak(scope, 'queued', count)
end
notePeak('*', 'workers', tonumber(args.readyWorkers))

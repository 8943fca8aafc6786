-- Takes or renews the lease to run a batch, and says what there is to do. The lease only saves work: each later step
-- checks for itself that no other api has made it.
--
-- Arguments:
--   id           the batch's id
--   runner       the id of the api that asks
--   isCreator?   set if that api has accepted the batch
--   leaseMs      how long the lease lasts from now
-- Reply: a BatchProgress as JSON, or nil if the batch is not running, or another api has the lease.

--- @include "batch"
--- @include "clock"
--- @include "trees"

-- By this age, the api that created a batch has either told its caller so, or retracted it.
local CONFIRMED_AFTER_MS = 5000

local id = args.id
local status, runner, runnerUntil = getBatchFields(id, 'status', 'runner', 'runnerUntil')
if status ~= 'running' or (runner and runner ~= args.runner and tonumber(runnerUntil) > nowMs) then
  return nil
end
if not runner and not args.isCreator and nowMs - getBatchCount(id, 'createdAt') < CONFIRMED_AFTER_MS then
  return nil
end
-- Removing a field first makes a full Redis accept the write.
redis.call('HDEL', redisKeys.batch(id), 'runner')
redis.call('HSET', redisKeys.batch(id), 'runner', args.runner, 'runnerUntil', nowMs + args.leaseMs)

local owner, keyName, isCancelled = getBatchFields(id, 'owner', 'keyName', 'cancel')
local quotaBytes = redis.call('HGET', redisKeys.storedLimits, owner)
local progress = { keyName = keyName, isCancelled = isCancelled ~= false, now = nowMs }
for _, name in ipairs({ 'createdAt', 'total', 'fed', 'queued', 'queuedBytes', 'ended', 'archived', 'tailBytes' }) do
  progress[name] = getBatchCount(id, name)
end
progress.isAtStoredLimit = storageRoomOf(owner, quotaBytes) <= 0
progress.nextInput = cjson.decode(findBatchFile(redisKeys.batchInputs(id), progress.fed))
return cjson.encode(progress)

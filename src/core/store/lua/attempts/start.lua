-- Claims the next attempt at an execution for a worker. Repeating the call with the same claim is safe.
--
-- Arguments:
--   id                   the execution's id
--   claim                a token that is unique to this taking of the job
--   recordVersion        the format that the worker needs
--   mayTakeOver?         set if the worker has been connected long enough to trust another worker's silence
--   heartbeatTimeoutMs   how long a running attempt must have been silent before it is taken over
--   workerLostAfterMs    how long after an attempt's last heartbeat an api ends the execution
-- Reply: the record as a JSON object, or 'retry later', or nil if there is nothing to run.

--- @include "clock"
--- @include "daily-usage"
--- @include "queue"
--- @include "record"
--- @include "usage"

-- After this many lost attempts no worker tries again, and an api ends the execution at its deadline.
local MAX_LOST_ATTEMPTS = 5

local id = args.id

-- A job's lock also lapses during an outage of Redis, so only a worker that has been silent counts as dead.
local function canTakeOver(deadline)
  local lastHeartbeatAt = (deadline or 0) - args.workerLostAfterMs
  return args.mayTakeOver and nowMs - lastHeartbeatAt >= tonumber(args.heartbeatTimeoutMs)
end

local function beginAttempt()
  redis.call('ZADD', redisKeys.deadlines, nowMs + args.workerLostAfterMs, id)
  leaveQueue(id, true)
  local attempt = redis.call('HINCRBY', redisKeys.execution(id), 'attempts', 1)
  if attempt == 1 then
    local owner, keyName = getFields(id, 'owner', 'keyName')
    addDailyUsage(owner, keyName or owner, 'executions', 1)
  end
  setFields(id, 'claim', args.claim, 'startedAt', nowMs)
  setStatus(id, 'running')
  addStatusEvent(id, attempt .. '-0', 'running', attempt)
  redis.call('PUBLISH', redisChannels.progress, id)
end

if not isOpen(id) or isRevoked(id) then
  return nil
end
-- An api must migrate an old record first. Until one has, the api that accepted it may be too old to read the result.
if hasFormatBefore(id, args.recordVersion) then
  return 'retry later'
end
-- The same claim comes again when the first reply was lost on its way.
if getField(id, 'claim') == args.claim then
  return recordAsJson(id)
end

local owner, status, attempts, releasedAttempts = getFields(id, 'owner', 'status', 'attempts', 'released')
local deadline = tonumber(redis.call('ZSCORE', redisKeys.deadlines, id))
if status == 'queued' and deadline and deadline < nowMs then
  return nil
end
if attempts - (releasedAttempts or 0) >= MAX_LOST_ATTEMPTS then
  return nil
end
if status == 'running' and not canTakeOver(deadline) then
  return 'retry later'
end

-- At maxmemory, Redis refuses only a script's first write, and only one that could allocate. So this removal comes first.
redis.call('ZREM', redisKeys.ownerParked(owner), id)
if status == 'queued' and isAtStoredLimit(owner) then
  redis.call('ZADD', redisKeys.ownerParked(owner), getField(id, 'createdAt'), id)
  redis.call('SADD', redisKeys.parkedOwners, owner)
  return nil
end

beginAttempt()
return recordAsJson(id)

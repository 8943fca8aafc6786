-- Reads, settles and erases sandboxes' records. keyspace.ts lists their fields.
--
-- A worker that holds a sandbox runs its timers. While none does, the sandbox is "stored", and these functions do.

--- @include "clock"
--- @include "trees"

-- Callers can learn why a sandbox ended for this long.
local END_REASON_TTL_MS = 15 * 60 * 1000
-- After an outage of Redis, workers get this long to publish their status before a missing one means anything.
local OUTAGE_GRACE_MS = 5000
-- A worker that has let a sandbox's timeout pass by this much no longer has the sandbox.
local HOLDER_GRACE_MS = 30 * 60 * 1000

-- The script decides this, and not its caller, because a call can wait in a socket all through an outage.
local answeringSince = redis.call('GET', redisKeys.answeringSince) or nowMs
local isPastOutageGrace = nowMs - answeringSince > OUTAGE_GRACE_MS

local function getSandboxFields(id, ...)
  return unpack(redis.call('HMGET', redisKeys.sandbox(id), ...))
end

-- Takes names and values in turn. The removal makes a full Redis accept the write.
local function setSandboxFields(id, name, ...)
  redis.call('HDEL', redisKeys.sandbox(id), name)
  redis.call('HSET', redisKeys.sandbox(id), name, ...)
end

-- Tells whether the worker was the last to be given the sandbox, and has not handed it back.
local function isRightfulWorker(id, worker, epoch)
  local holder, assignee, currentEpoch = getSandboxFields(id, 'worker', 'offeredTo', 'epoch')
  return (holder or assignee) == worker and tonumber(currentEpoch or 0) == tonumber(epoch)
end

-- From now on no worker that had the sandbox earlier can write to its record. Returns the new epoch.
local function beginEpoch(id)
  redis.call('HDEL', redisKeys.sandbox(id), 'worker', 'offeredTo')
  return redis.call('HINCRBY', redisKeys.sandbox(id), 'epoch', 1)
end

-- Counts the record's larger fields against its owner's share of Redis. A record that is being erased has size 0.
local function chargeSandbox(id, owner, bytes)
  addToCounter(redisKeys.usage, 'redis:' .. owner, bytes - (getSandboxFields(id, 'chargedBytes') or 0))
  setSandboxFields(id, 'chargedBytes', bytes)
end

local function chargeSandboxFields(id)
  local key = redisKeys.sandbox(id)
  local bytes = RECORD_OVERHEAD_BYTES + redis.call('HSTRLEN', key, 'description') + redis.call('HSTRLEN', key, 'sealed')
  chargeSandbox(id, getSandboxFields(id, 'owner'), bytes)
end

local function volumesOf(id)
  return cjson.decode(getSandboxFields(id, 'volumes') or '[]')
end

-- A worker merges a volume's changes against the trees that it last saw, so the record holds those for it.
local function replaceMountedTrees(id, volume, treeIds)
  local field = 'mounted:' .. volume
  local holder = redisKeys.sandbox(id) .. ':' .. field
  local previousIds = cjson.decode(getSandboxFields(id, field) or '[]')
  local isKept = {}
  redis.call('HDEL', redisKeys.sandbox(id), field)
  for _, treeId in ipairs(treeIds) do
    holdTree(treeId, holder)
    isKept[treeId] = true
  end
  if #treeIds > 0 then
    setSandboxFields(id, field, cjson.encode(treeIds))
  end
  for _, treeId in ipairs(previousIds) do
    dropTree(not isKept[treeId] and treeId, holder)
  end
end

local function eraseSandbox(id, reason)
  local owner, idempotencyKey = getSandboxFields(id, 'owner', 'idempotency')
  -- A full Redis allows any write that follows a removal.
  redis.call('SREM', redisKeys.sandboxes, id)
  redis.call('ZREM', redisKeys.sandboxDeadlines, id)
  if not owner then
    return
  end
  redis.call('SREM', redisKeys.ownerSandboxes(owner), id)
  redis.call('SREM', redisKeys.ownerStoredSandboxes(owner), id)
  if idempotencyKey and redis.call('GET', idempotencyKey) == id then
    redis.call('DEL', idempotencyKey)
  end
  for _, volume in ipairs(volumesOf(id)) do
    redis.call('SREM', redisKeys.volumeSandboxes(volume), id)
    replaceMountedTrees(id, volume, {})
  end
  replaceTree(redisKeys.sandbox(id), false)
  replaceImage(redisKeys.sandbox(id), false)
  chargeSandbox(id, owner, 0)
  redis.call('DEL', redisKeys.sandbox(id))
  if reason then
    redis.call('HSET', redisKeys.sandboxEnd(id), 'owner', owner, 'reason', reason)
    redis.call('PEXPIRE', redisKeys.sandboxEnd(id), END_REASON_TTL_MS)
  end
end

-- Brings the indexes up to date. Call it after any change of a sandbox's holder, lifetime or placement.
local function indexSandbox(id)
  local owner, worker, lifetimeJson, placingUntil = getSandboxFields(id, 'owner', 'worker', 'lifetime', 'placingUntil')
  local lifetime = lifetimeJson and cjson.decode(lifetimeJson)
  local deadline = worker and lifetime.endAt + HOLDER_GRACE_MS or placingUntil or lifetime and lifetime.endAt
  redis.call('SREM', redisKeys.ownerStoredSandboxes(owner), id)
  if deadline then
    redis.call('ZADD', redisKeys.sandboxDeadlines, deadline, id)
  end
  if not worker and not placingUntil and lifetime and lifetime.state == 'paused' then
    redis.call('SADD', redisKeys.ownerStoredSandboxes(owner), id)
  end
end

-- Makes the sandbox stored, or erases it if it has nothing to come back from. Returns whether it is still alive.
local function loseContainer(id, reason)
  local tree, lifetimeJson = getSandboxFields(id, 'tree', 'lifetime')
  local lifetime = cjson.decode(lifetimeJson)
  local hasExpired = lifetime.state == 'paused' and lifetime.endAt <= nowMs
  if not tree or hasExpired then
    eraseSandbox(id, reason)
    return false
  end
  -- However a paused sandbox loses its container, it loses no files.
  if lifetime.state == 'paused' and not lifetime.isUnsaved and reason ~= 'rebooted' then
    reason = 'paused'
  end
  lifetime.isMoving = nil
  lifetime.isUnsaved = nil
  setSandboxFields(id, 'lifetime', cjson.encode(lifetime), 'storedFor', reason)
  redis.call('HDEL', redisKeys.sandbox(id), 'worker')
  indexSandbox(id)
  return true
end

local function isWorkerLost(worker, lifetime)
  local isSilent = redis.call('EXISTS', redisKeys.worker(worker)) == 0
  return isPastOutageGrace and (isSilent or lifetime.endAt + HOLDER_GRACE_MS <= nowMs)
end

-- Pauses or ends a stored sandbox whose time is up. Returns whether it is still alive.
local function applyTimeout(id)
  local lifetimeJson, specJson = getSandboxFields(id, 'lifetime', 'description')
  local lifetime = cjson.decode(lifetimeJson)
  if lifetime.endAt > nowMs then
    return true
  end
  local shouldPause = lifetime.state == 'running' and cjson.decode(specJson).onTimeout == 'pause'
  if not shouldPause or lifetime.endAt + lifetime.pausedMs <= nowMs then
    eraseSandbox(id, 'timeout')
    return false
  end
  lifetime.state = 'paused'
  lifetime.endAt = lifetime.endAt + lifetime.pausedMs
  setSandboxFields(id, 'lifetime', cjson.encode(lifetime))
  indexSandbox(id)
  return true
end

-- Applies whatever has happened to the sandbox with nobody looking. Returns whether it is still alive.
local function keepIfAlive(id)
  local owner, worker, lifetimeJson, placingUntil = getSandboxFields(id, 'owner', 'worker', 'lifetime', 'placingUntil')
  local isPlacementOver = placingUntil and tonumber(placingUntil) <= nowMs
  if not owner or (isPlacementOver and not lifetimeJson) then
    eraseSandbox(id)
    return false
  end
  if worker then
    -- The epoch stays, so a worker that had only stalled takes the sandbox back, unless it has been moved meanwhile.
    return not isWorkerLost(worker, cjson.decode(lifetimeJson)) or (loseContainer(id, 'worker_lost') and applyTimeout(id))
  end
  if isPlacementOver then
    redis.call('HDEL', redisKeys.sandbox(id), 'placer', 'placingUntil')
    indexSandbox(id)
  elseif placingUntil or not lifetimeJson then
    return true
  end
  return applyTimeout(id)
end

-- Returns the ids of the owner's live sandboxes, and erases the dead ones.
local function liveSandboxesOf(owner)
  local liveIds = {}
  for _, id in ipairs(redis.call('SMEMBERS', redisKeys.ownerSandboxes(owner))) do
    if keepIfAlive(id) then
      table.insert(liveIds, id)
    else
      redis.call('SREM', redisKeys.ownerSandboxes(owner), id)
    end
  end
  return liveIds
end

-- Tells whether the owner has all the sandboxes that it may have, apart from those that are paused and stored.
local function hasAllSandboxes(owner, maxSandboxes)
  local function isFull()
    local storedCount = redis.call('SCARD', redisKeys.ownerStoredSandboxes(owner))
    return redis.call('SCARD', redisKeys.ownerSandboxes(owner)) - storedCount >= tonumber(maxSandboxes)
  end
  -- The sets may be out of date. They are settled only when they seem full, because that is slow.
  return isFull() and liveSandboxesOf(owner) and isFull()
end

-- Scripts' headers call the result a "sandbox row". sandbox-rows.ts reads it.
local function sandboxRow(id)
  return {
    id,
    getSandboxFields(
      id,
      'owner', 'accessToken', 'trafficToken', 'description', 'lifetime', 'worker', 'epoch', 'placer', 'storedFor', 'savedAt'
    ),
  }
end

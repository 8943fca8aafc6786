-- Reads and changes an execution's record. keyspace.ts lists its fields.

-- A record costs Redis this much beyond its texts, for its hash, its stream and its entries in the indexes.
local RECORD_OVERHEAD_BYTES = 4096

-- Returns false if the field or the record is missing.
local function getField(id, name)
  return redis.call('HGET', redisKeys.execution(id), name)
end

local function getFields(id, ...)
  return unpack(redis.call('HMGET', redisKeys.execution(id), ...))
end

-- Takes names and values in turn.
local function setFields(id, ...)
  redis.call('HSET', redisKeys.execution(id), ...)
end

local function deleteFields(id, ...)
  redis.call('HDEL', redisKeys.execution(id), ...)
end

-- Every value is a string. One text costs far less to send and to read than a reply with an item for each field.
local function hashAsJson(key)
  local namesAndValues = redis.call('HGETALL', key)
  local record = {}
  for i = 1, #namesAndValues, 2 do
    record[namesAndValues[i]] = namesAndValues[i + 1]
  end
  return cjson.encode(record)
end

local function recordAsJson(id)
  return hashAsJson(redisKeys.execution(id))
end

local function isOpen(id)
  local status = getField(id, 'status')
  return status == 'queued' or status == 'running'
end

local function isCurrentAttempt(id, attempt)
  return getField(id, 'status') == 'running' and getField(id, 'attempts') == attempt
end

local function hasFormatBefore(id, recordVersion)
  return tonumber(getField(id, 'v')) < tonumber(recordVersion)
end

-- An owner is the id of an API key. The default key keeps its id when it is replaced, so a revocation covers
-- only what was created before it.
local function isRevoked(id)
  local revokedAt = redis.call('HGET', redisKeys.revokedOwners, getField(id, 'owner'))
  return revokedAt and tonumber(getField(id, 'createdAt')) <= tonumber(revokedAt)
end

-- Also moves the execution to its owner's index for the new status.
local function setStatus(id, status)
  local owner, previousStatus = getFields(id, 'owner', 'status')
  local createdAtMicros = redis.call('ZSCORE', redisKeys.ownerExecutions(owner), id)
  if previousStatus then
    redis.call('ZREM', redisKeys.ownerExecutionsByStatus(owner, previousStatus), id)
  end
  if createdAtMicros then
    redis.call('ZADD', redisKeys.ownerExecutionsByStatus(owner, status), createdAtMicros, id)
  end
  setFields(id, 'status', status)
end

local function addStatusEvent(id, eventId, status, attempts)
  -- The JSON is written by hand because cjson does not keep the order of fields.
  local data = '{"id":"' .. id .. '","status":"' .. status .. '","attempts":' .. attempts .. '}'
  redis.call('XADD', redisKeys.executionEvents(id), eventId, 'event', 'status', 'data', data)
end

local function recordBytes(id)
  local bytes = RECORD_OVERHEAD_BYTES
  for _, name in ipairs({ 'header', 'input', 'outcome', 'output', 'webhook' }) do
    bytes = bytes + redis.call('HSTRLEN', redisKeys.execution(id), name)
  end
  return bytes
end

-- Returns { the `trace` field, the milliseconds since it was last started or else queued, 1 if it is an item of a batch },
-- or false if the execution is not traced.
local function spanFacts(id)
  local trace, batchId, startedAt, queuedAt, createdAt =
    getFields(id, 'trace', 'batch', 'startedAt', 'queuedAt', 'createdAt')
  if not trace then
    return false
  end
  local time = redis.call('TIME')
  local elapsedMs = time[1] * 1000 + math.floor(time[2] / 1000) - (startedAt or queuedAt or createdAt)
  return { trace, elapsedMs, batchId and 1 or 0 }
end

-- Returns { id, status, queue, language, spanFacts }, which an api needs in order to count and trace an execution that it
-- ends, and to remove its job. Call this before the change. Scripts' headers call the result a "prior state".
local function priorState(id)
  local status, queue, language = getFields(id, 'status', 'queue', 'language')
  return { id, status, queue, language, spanFacts(id) }
end

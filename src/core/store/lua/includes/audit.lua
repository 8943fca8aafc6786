-- Adds to the audit log.

--- @include "clock"

-- `eventJson` is an AuditEvent. A script that must work on a full Redis calls this after its first removal.
local function appendAudit(category, eventJson)
  local lastId = tonumber(redis.call('GET', redisKeys.lastAuditId) or 0)
  local id = string.format('%.0f', math.max(nowMicros, lastId + 1))
  redis.call('SET', redisKeys.lastAuditId, id)
  redis.call('ZADD', redisKeys.audit(category), id, id .. '\t' .. eventJson)
end

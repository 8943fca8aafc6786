-- Adds to the audit log.

--- @include "clock"

-- audit-log.ts lists the parts, and `eventJson` is an AuditEvent. A script that must work on a full Redis calls this after its first removal.
local function appendAudit(part, eventJson)
  local lastId = tonumber(redis.call('GET', redisKeys.lastAuditId) or 0)
  local id = string.format('%.0f', math.max(nowMicros, lastId + 1))
  redis.call('SET', redisKeys.lastAuditId, id)
  redis.call('ZADD', redisKeys.audit(part), id, id .. '\t' .. eventJson)
end

-- Adds events to one part of the audit log.
--
-- Arguments:
--   part     the part
--   events   a JSON array of strings, each of them one AuditEvent as JSON
-- Reply: nil.

--- @include "audit"

-- An admin's cancel or kill must be recorded even on a full Redis, which accepts any write that follows a removal.
redis.call('ZREM', redisKeys.audit(args.part), '')
for _, eventJson in ipairs(cjson.decode(args.events)) do
  appendAudit(args.part, eventJson)
end

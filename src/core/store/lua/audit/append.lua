-- Adds events to one category of the audit log.
--
-- Arguments:
--   category   the events' category
--   events     a JSON array of strings, each of them one AuditEvent as JSON
-- Reply: nil.

--- @include "audit"

-- An admin's cancel or kill must be recorded even on a full Redis, which accepts any write that follows a removal.
redis.call('ZREM', redisKeys.audit(args.category), '')
for _, eventJson in ipairs(cjson.decode(args.events)) do
  appendAudit(args.category, eventJson)
end

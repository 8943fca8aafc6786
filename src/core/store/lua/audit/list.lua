-- Reads one page of the audit log, newest first.
--
-- Arguments:
--   parts        a JSON array of the parts to list
--   keyName?     a key that must be the actor, or the one concerned
--   from?        the earliest time to list, in microseconds
--   below?       the first time not to list
--   limit        the largest number of entries to return
--   cursor?      the cursor that the previous page returned
-- Reply: { the next cursor or nil, { "id<tab>AuditEvent as JSON", ... } }.

--- @include "page"

local function concernsKey(member)
  local event = cjson.decode(member:match('\t(.*)'))
  return event.actor == args.keyName or event.keyName == args.keyName
end

local function rowOf(member)
  return (not args.keyName or concernsKey(member)) and member, #member
end

return readPage(indexesOf(args.parts, redisKeys.audit), rowOf, args.below, args.from)

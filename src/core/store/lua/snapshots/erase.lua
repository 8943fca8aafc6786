-- Erases snapshots. Sandboxes and executions that were made from them keep their files.
--
-- Arguments:
--   owner        the API key's id
--   references   a JSON array of "name:tag"
-- Reply: how many there were.

--- @include "snapshot"

local references = cjson.decode(args.references)
local count = 0
shouldDeferDeletion = #references > 1
for _, reference in ipairs(references) do
  count = count + eraseSnapshot(args.owner, reference)
end
return count

-- Has each of a template's waiting builds hold an upload. A caller names only the template, so any may be the one.
--
-- Arguments:
--   template   the template's id
--   hash       the upload's name in the cache
--   tree?      the upload's tree, if it is new
-- Reply: 'held', 'absent' if there is no such upload, 'noBuild' if no build is waiting, 'tooMany', or the name of a share
-- of storage that the owner has used up.

--- @include "template"

local MAX_UPLOADS_PER_BUILD = 512

local ids = waitingBuildsOf(args.template)
if #ids == 0 then
  return 'noBuild'
end
local owner = redis.call('HGET', redisKeys.template(args.template), 'owner')
local storedLimit = findStoredLimit(owner)
if storedLimit then
  return storedLimit
end
local function hasRoom(id)
  return redis.call('SCARD', redisKeys.buildTrees(id)) < MAX_UPLOADS_PER_BUILD
end
-- An earlier build that its caller has abandoned must not refuse the latest one's uploads.
if not hasRoom(ids[#ids]) then
  return 'tooMany'
end
local tree = useCache(owner, args.hash, args.tree)
if not tree then
  return 'absent'
end
for _, id in ipairs(ids) do
  if hasRoom(id) then
    holdInBuild(id, tree)
  end
end
return 'held'

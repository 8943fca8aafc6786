-- Has a running build hold the tree that is cached under a hash, or caches a tree there and holds that.
--
-- Arguments:
--   id       the build's id
--   worker   the worker's id
--   hash     the name in the owner's cache
--   tree?    the tree to cache
-- Reply: the tree's id, or nil if there is none, or if the build has ended.

--- @include "template"

if not isBuildOf(args.worker, args.id) then
  return nil
end
local tree = useCache(redis.call('HGET', redisKeys.build(args.id), 'owner'), args.hash, args.tree)
if tree then
  holdInBuild(args.id, tree)
end
return tree

-- Replaces a volume's tree, if it is still the one that the change was made to.
--
-- Arguments:
--   id          the volume's id
--   previous?   the tree that the volume must have. A new volume has none
--   tree?       its new tree, which may be the same
--   sandbox?    for a change by a worker, the sandbox that has the volume mounted
--   worker?     with sandbox, the worker's id
--   epoch?      with sandbox, the epoch in which that worker was given it
--   mounted?    with sandbox, a JSON array of the trees that the worker needs for its next merge
-- Reply: 'updated' | 'stale' | 'gone' | 'disowned'.

--- @include "sandbox"

local key = redisKeys.volume(args.id)
local owner, currentTree = unpack(redis.call('HMGET', key, 'owner', 'tree'))
if args.sandbox and not isRightfulWorker(args.sandbox, args.worker, args.epoch) then
  return 'disowned'
end
if not owner then
  return 'gone'
end
if currentTree ~= (args.previous or false) or (args.tree and not isTreeOf(owner, args.tree)) then
  return 'stale'
end

if args.sandbox then
  local mountedTrees = cjson.decode(args.mounted)
  for _, tree in ipairs(mountedTrees) do
    if not isTreeOf(owner, tree) then
      return 'stale'
    end
  end
  replaceMountedTrees(args.sandbox, args.id, mountedTrees)
end
replaceTree(key, args.tree or false)
return 'updated'

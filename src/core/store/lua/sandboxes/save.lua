-- Makes a tree the sandbox's saved files, and lets go of the one before.
--
-- Arguments:
--   id        the sandbox's id
--   worker    the worker's id
--   epoch     the epoch in which that worker was given the sandbox
--   tree      the tree's id, which is the same as before if the files have not changed
--   savedAt   the time at which the files were as in the tree
-- Reply: 'saved', or 'disowned' if the sandbox is not that worker's, or 'stale' if the tree is gone.

--- @include "sandbox"

if not isRightfulWorker(args.id, args.worker, args.epoch) then
  return 'disowned'
end
if not isTreeOf(getSandboxFields(args.id, 'owner'), args.tree) then
  return 'stale'
end
replaceTree(redisKeys.sandbox(args.id), args.tree)
setSandboxFields(args.id, 'savedAt', args.savedAt)
return 'saved'

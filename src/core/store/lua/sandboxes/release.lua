-- A worker hands a sandbox back, because it no longer has a container for it.
--
-- Arguments:
--   id         the sandbox's id
--   worker     the worker's id
--   epoch      the epoch in which that worker was given the sandbox
--   reason     why the container ended
--   isFinal?   set if the sandbox ends with it
--   lifetime?  its last Lifetime as JSON, if the worker got as far as taking the sandbox
-- Reply: nil.

--- @include "sandbox"

local id = args.id
local hasTaken = args.lifetime or getSandboxFields(id, 'worker')
if not hasTaken or not isRightfulWorker(id, args.worker, args.epoch) then
  return nil
end
if args.isFinal then
  return eraseSandbox(id, args.reason)
end
if args.lifetime then
  setSandboxFields(id, 'lifetime', args.lifetime)
end
beginEpoch(id)
for _, volume in ipairs(volumesOf(id)) do
  replaceMountedTrees(id, volume, {})
end
loseContainer(id, args.reason)

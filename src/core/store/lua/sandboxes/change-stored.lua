-- Replaces the lifetime of a sandbox that no worker holds.
--
-- Arguments:
--   id           the sandbox's id
--   epoch        the epoch in which the api found the sandbox
--   lifetime     its new Lifetime, as JSON
--   storedFor?   a reason to replace the one that its container ended for
-- Reply: 1, or nil if the sandbox has changed since.

--- @include "sandbox"

local owner, worker, placer, epoch = getSandboxFields(args.id, 'owner', 'worker', 'placer', 'epoch')
if not owner or worker or placer or tonumber(epoch or 0) ~= tonumber(args.epoch) then
  return nil
end
beginEpoch(args.id)
setSandboxFields(args.id, 'lifetime', args.lifetime)
if args.storedFor then
  setSandboxFields(args.id, 'storedFor', args.storedFor)
end
indexSandbox(args.id)
return 1

-- Gives one api the right to place a stored sandbox on a worker, or renews that right. It ends when a worker takes the
-- sandbox.
--
-- Arguments:
--   id              the sandbox's id
--   placer          a token that is unique to this attempt
--   ttlMs           how long the right lasts from now. With 0, the api gives it up
--   epoch?          at the first call, the epoch in which the api found the sandbox
--   maxSandboxes?   at the first call, how many sandboxes the owner may have
-- Reply: 'placing', or 'full' if the owner has too many sandboxes, or 'changed' if the api must look again.

--- @include "sandbox"

local id = args.id
if not keepIfAlive(id) then
  return 'changed'
end
local owner, worker, placer, epoch = getSandboxFields(id, 'owner', 'worker', 'placer', 'epoch')
local isAsFound = args.epoch and not placer and tonumber(epoch or 0) == tonumber(args.epoch)
if worker or not (isAsFound or placer == args.placer) then
  return 'changed'
end
local isUncounted = redis.call('SISMEMBER', redisKeys.ownerStoredSandboxes(owner), id) == 1
if isUncounted and hasAllSandboxes(owner, args.maxSandboxes) then
  return 'full'
end
setSandboxFields(id, 'placer', args.placer, 'placingUntil', nowMs + args.ttlMs)
indexSandbox(id)
return 'placing'

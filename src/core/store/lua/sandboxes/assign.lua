-- Names the one worker that may take a sandbox, in a new epoch. A worker that was asked earlier loses its claim here.
--
-- Arguments:
--   id        the sandbox's id
--   worker    the worker's id
--   placer?   for a stored sandbox, the token with which the api called begin-restore.lua
-- Reply: the epoch, or nil if the record is gone or the api may no longer place it.

--- @include "sandbox"

-- A new sandbox's record is erased after this long unless a worker takes it. A large snapshot can be slow to restore.
local PLACEMENT_TTL_MS = 11 * 60 * 1000

local owner, placer = getSandboxFields(args.id, 'owner', 'placer')
if not owner or (args.placer and placer ~= args.placer) then
  return nil
end
local epoch = beginEpoch(args.id)
setSandboxFields(args.id, 'offeredTo', args.worker)
if not args.placer then
  -- A worker may have taken the new sandbox without its reply reaching the api. No caller has the id yet.
  redis.call('HDEL', redisKeys.sandbox(args.id), 'lifetime')
  setSandboxFields(args.id, 'placingUntil', nowMs + PLACEMENT_TTL_MS)
end
indexSandbox(args.id)
return epoch

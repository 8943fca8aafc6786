-- Takes a sandbox from its worker if that has not published its status for too long.
--
-- Arguments:
--   id                  the sandbox's id
--   maxSilenceMs        the silence at which the worker counts as lost
--   workerStatusTtlMs   the time to live with which workers publish their status
-- Reply: how long the worker has been silent, or nil if the record is gone or has no worker.

--- @include "sandbox"

local worker = getSandboxFields(args.id, 'worker')
if not worker then
  return nil
end

local remainingTtlMs = math.max(0, redis.call('PTTL', redisKeys.worker(worker)))
local silenceMs = args.workerStatusTtlMs - remainingTtlMs
if not isPastOutageGrace or silenceMs < tonumber(args.maxSilenceMs) then
  return silenceMs
end
loseContainer(args.id, 'worker_lost')
return nil

-- Reads a sandbox's record and its worker's status. A sandbox whose worker is lost is first stored or erased.
--
-- Arguments:
--   id   the sandbox's id
-- Reply: { sandbox row, the worker's status as JSON or nil }, or nil if the sandbox is dead.

--- @include "sandbox"

if not keepIfAlive(args.id) then
  return nil
end
local worker = getSandboxFields(args.id, 'worker')
local workerStatus = worker and redis.call('GET', redisKeys.worker(worker))
return { sandboxRow(args.id), workerStatus }

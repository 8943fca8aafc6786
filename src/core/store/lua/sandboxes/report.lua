-- Stores a worker's report on its sandboxes. The first report on a sandbox makes that worker its holder.
--
-- Arguments:
--   worker      the worker's id
--   sandboxes   a JSON array of { id, epoch, lifetime: its Lifetime as JSON text, sealed?: its new sealed settings }
-- Reply: the ids of the sandboxes that the worker must end, because their record is gone or is of another epoch.

--- @include "sandbox"

local disownedIds = {}
for _, sandbox in ipairs(cjson.decode(args.sandboxes)) do
  local id = sandbox.id
  local holder, storedLifetime = getSandboxFields(id, 'worker', 'lifetime')
  if not isRightfulWorker(id, args.worker, sandbox.epoch) then
    table.insert(disownedIds, id)
  elseif not holder or storedLifetime ~= sandbox.lifetime or sandbox.sealed then
    redis.call('HDEL', redisKeys.sandbox(id), 'placer', 'placingUntil', 'storedFor')
    -- A record of format 1 was made to expire.
    redis.call('PERSIST', redisKeys.sandbox(id))
    setSandboxFields(id, 'worker', args.worker, 'lifetime', sandbox.lifetime)
    if sandbox.sealed then
      setSandboxFields(id, 'sealed', sandbox.sealed)
      chargeSandboxFields(id)
    end
    indexSandbox(id)
  end
end
return disownedIds

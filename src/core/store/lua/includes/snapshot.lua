-- Erases snapshots. keyspace.ts lists their fields.

--- @include "trees"

local function snapshotBytes(key)
  return RECORD_OVERHEAD_BYTES + redis.call('HSTRLEN', key, 'sealed')
end

-- Returns 1, or 0 if there is no such snapshot.
local function eraseSnapshot(owner, reference)
  if redis.call('ZREM', redisKeys.ownerSnapshots(owner), reference) == 0 then
    return 0
  end
  local key = redisKeys.snapshot(owner, reference)
  addToCounter(redisKeys.usage, 'redis:' .. owner, -snapshotBytes(key))
  replaceTree(key, false)
  replaceImage(key, false)
  redis.call('DEL', key)
  return 1
end

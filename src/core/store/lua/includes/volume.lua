-- Erases volumes. keyspace.ts lists their fields.

--- @include "trees"

local function eraseVolume(id)
  local key = redisKeys.volume(id)
  local owner, name = unpack(redis.call('HMGET', key, 'owner', 'name'))
  redis.call('HDEL', redisKeys.ownerVolumes(owner), name)
  replaceTree(key, false)
  redis.call('DEL', key, redisKeys.volumeSandboxes(id))
end

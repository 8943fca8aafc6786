-- Revokes an API key, and with it the key's executions, sandboxes, snapshots, volumes and templates.
--
-- Arguments:
--   name    the key's name
--   audit   an AuditEvent, as JSON
-- Reply: 1, or 0 if there is no such key.

--- @include "api-key"
--- @include "approval"
--- @include "audit"
--- @include "clock"
--- @include "sandbox"
--- @include "snapshot"
--- @include "template"
--- @include "volume"

local recordJson = redis.call('HGET', redisKeys.apiKeys, args.name)
if not recordJson then
  return 0
end
local apiKey = cjson.decode(recordJson)

redis.call('HDEL', redisKeys.apiKeys, args.name)
redis.call('SADD', redisKeys.revokedApiKeys, unpack(removeSecrets(apiKey)))
appendAudit('administration', args.audit)
for _, id in ipairs(redis.call('ZRANGE', redisKeys.ownerPendingApprovals(apiKey.id), 0, -1)) do
  closeApproval(id, 'withdrawn')
end

-- From now on no worker runs the key's executions. maintenance/erase-revoked.lua erases them in batches.
redis.call('HSET', redisKeys.revokedOwners, apiKey.id, nowMs)

-- The tokens of sandboxes and volumes must not outlive the key. A worker ends any sandbox that has no record.
shouldDeferDeletion = true
for _, id in ipairs(redis.call('SMEMBERS', redisKeys.ownerSandboxes(apiKey.id))) do
  eraseSandbox(id)
end
redis.call('DEL', redisKeys.ownerSandboxes(apiKey.id))
for _, reference in ipairs(redis.call('ZRANGE', redisKeys.ownerSnapshots(apiKey.id), 0, -1)) do
  eraseSnapshot(apiKey.id, reference)
end
for _, id in ipairs(redis.call('HVALS', redisKeys.ownerVolumes(apiKey.id))) do
  eraseVolume(id)
end
for _, id in ipairs(redis.call('HVALS', redisKeys.ownerTemplates(apiKey.id))) do
  eraseTemplate(id)
end
return 1

-- Changes an API key's secrets or their expiry, unless its record has changed since it was read.
--
-- Arguments:
--   name       the key's name
--   expected   its KeyRecord as it was read
--   record     its new KeyRecord, as JSON
--   secrets    its secrets, as `addSecrets` takes them
--   audit      an AuditEvent, as JSON
-- Reply: 1, or 0 if the record has changed.

--- @include "api-key"
--- @include "audit"

if redis.call('HGET', redisKeys.apiKeys, args.name) ~= args.expected then
  return 0
end
local apiKey = cjson.decode(args.expected)
local earlierHashes = removeSecrets(apiKey)
redis.call('HSET', redisKeys.apiKeys, args.name, args.record)
addSecrets(apiKey.id, args.secrets)
for _, hash in ipairs(earlierHashes) do
  if redis.call('HEXISTS', redisKeys.apiKeyOwners, hash) == 0 then
    redis.call('SADD', redisKeys.revokedApiKeys, hash)
  end
end
appendAudit('administration', args.audit)
return 1

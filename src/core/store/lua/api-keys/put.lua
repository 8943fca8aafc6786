-- Stores an API key under a name.
--
-- Arguments:
--   id            the key's id
--   name          the key's name
--   hash          the SHA-256 of the key
--   record        its KeyRecord, as JSON
--   secrets       its secret, as `addSecrets` takes it
--   mayReplace?   set if it may replace another key of that name
--   maxKeys       how many keys there may be, unless it may replace one
--   audit?        an AuditEvent, as JSON
-- Reply: 'stored', 'revoked' if this key was once revoked, 'taken' if the name or the key is already in use, or 'full'.

--- @include "api-key"
--- @include "audit"

if redis.call('SISMEMBER', redisKeys.revokedApiKeys, args.hash) == 1 then
  return 'revoked'
end

local existingOwner = redis.call('HGET', redisKeys.apiKeyOwners, args.hash)
if existingOwner then
  return existingOwner == args.id and 'stored' or 'taken'
end

local replacedRecord = redis.call('HGET', redisKeys.apiKeys, args.name)
if replacedRecord then
  if not args.mayReplace then
    return 'taken'
  end
  removeSecrets(cjson.decode(replacedRecord))
elseif not args.mayReplace and redis.call('HLEN', redisKeys.apiKeys) >= tonumber(args.maxKeys) then
  return 'full'
end
redis.call('HSET', redisKeys.apiKeys, args.name, args.record)
addSecrets(args.id, args.secrets)
if args.audit then
  appendAudit('administration', args.audit)
end
return 'stored'

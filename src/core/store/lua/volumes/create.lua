-- Creates an empty volume.
--
-- Arguments:
--   id           the volume's id
--   owner        the API key's id
--   keyName      the API key's name
--   name         its name among the owner's volumes
--   token        the token that opens its files
--   maxVolumes   how many volumes the owner may have
-- Reply: 'created' | 'taken' | 'full' | 'revoked'.

--- @include "api-key"

local VOLUME_RECORD_VERSION = 1

if not isKeyCurrent(args.keyName, args.owner) then
  return 'revoked'
end
local namesKey = redisKeys.ownerVolumes(args.owner)
if redis.call('HEXISTS', namesKey, args.name) == 1 then
  return 'taken'
end
if redis.call('HLEN', namesKey) >= tonumber(args.maxVolumes) then
  return 'full'
end
redis.call('HSET', namesKey, args.name, args.id)
redis.call(
  'HSET', redisKeys.volume(args.id),
  'v', VOLUME_RECORD_VERSION,
  'owner', args.owner,
  'name', args.name,
  'token', args.token
)
return 'created'

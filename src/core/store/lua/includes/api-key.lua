-- Checks API keys, and stores their secrets.

--- @include "clock"

-- An api checks a key before the request's body arrives, and the key may have been revoked since.
local function isKeyCurrent(keyName, owner)
  local apiKey = redis.call('HGET', redisKeys.apiKeys, keyName)
  return apiKey and cjson.decode(apiKey).id == owner
end

local function hasExpired(hash)
  local expiresAt = redis.call('HGET', redisKeys.apiKeyExpiries, hash)
  return expiresAt and tonumber(expiresAt) <= nowMs
end

-- `secretsJson` is an array of [SHA-256, expiry or 0].
local function addSecrets(owner, secretsJson)
  for _, secret in ipairs(cjson.decode(secretsJson)) do
    local hash, expiresAt = unpack(secret)
    redis.call('HSET', redisKeys.apiKeyOwners, hash, owner)
    if expiresAt > 0 then
      redis.call('HSET', redisKeys.apiKeyExpiries, hash, expiresAt)
    end
  end
end

-- Takes a KeyRecord, and returns the SHA-256 of each secret that it had.
local function removeSecrets(apiKey)
  local hashes = { apiKey.hash, apiKey.previous and apiKey.previous.hash }
  redis.call('HDEL', redisKeys.apiKeyOwners, unpack(hashes))
  redis.call('HDEL', redisKeys.apiKeyExpiries, unpack(hashes))
  return hashes
end

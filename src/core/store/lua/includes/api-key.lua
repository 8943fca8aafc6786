-- An api checks a key before the request's body arrives, and the key may have been revoked since.

local function isKeyCurrent(keyName, owner)
  local apiKey = redis.call('HGET', redisKeys.apiKeys, keyName)
  return apiKey and cjson.decode(apiKey).id == owner
end

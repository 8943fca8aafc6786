-- Counts who holds each tree, and how many trees use each pack. src/core/trees/records.ts explains those words.

--- @include "clock"
--- @include "usage"

-- A tree's record costs Redis this much beyond its JSON.
local TREE_OVERHEAD_BYTES = 512

-- Returns the packs of content and of the index, each with its `id` and `bytes`.
local function packsOf(tree)
  local packs = {}
  for _, list in ipairs({ tree.packs, tree.index }) do
    for _, pack in ipairs(list) do
      table.insert(packs, pack)
    end
  end
  return packs
end

-- `step` is 1 for a new tree, and -1 for one that is deleted.
local function countTree(owner, treeJson, step)
  local recordBytes = #treeJson + TREE_OVERHEAD_BYTES
  local storedBytes = recordBytes
  for _, pack in ipairs(packsOf(cjson.decode(treeJson))) do
    local users = addToCounter(redisKeys.packUsers, pack.id, step)
    if users == math.max(step, 0) then
      storedBytes = storedBytes + pack.bytes
    end
    if users == 0 then
      redis.call('ZADD', redisKeys.packTrash, nowMs, pack.id)
    end
  end
  chargeStored(owner, step * storedBytes, step * recordBytes)
end

-- A name that a later tree has taken over is left to that one.
local function removeFromBuildCache(owner, id)
  for _, field in ipairs(redis.call('HKEYS', redisKeys.tree(id))) do
    local hash = field:match('^cached:(.+)$')
    if hash and redis.call('GET', redisKeys.buildCache(owner, hash)) == id then
      redis.call('DEL', redisKeys.buildCache(owner, hash))
    end
  end
end

local function deleteTreeIfUnheld(id)
  redis.call('SREM', redisKeys.unheldTrees, id)
  local owner, treeJson = unpack(redis.call('HMGET', redisKeys.tree(id), 'owner', 'tree'))
  if owner and redis.call('EXISTS', redisKeys.treeHolders(id)) == 0 then
    removeFromBuildCache(owner, id)
    redis.call('DEL', redisKeys.tree(id))
    countTree(owner, treeJson, -1)
  end
end

local function isTreeOf(owner, id)
  return redis.call('HGET', redisKeys.tree(id), 'owner') == owner
end

-- The caller must know that the tree exists, and that the holder's owner may use it.
local function holdTree(id, holder)
  redis.call('SADD', redisKeys.treeHolders(id), holder)
end

-- A script that lets go of very many trees sets this, and an api then deletes them a few at a time.
local shouldDeferDeletion = false

-- Does nothing if `id` is false.
local function dropTree(id, holder)
  if not id then
    return
  end
  redis.call('SREM', redisKeys.treeHolders(id), holder)
  if shouldDeferDeletion then
    redis.call('SADD', redisKeys.unheldTrees, id)
  else
    deleteTreeIfUnheld(id)
  end
end

-- Points a field of the hash at `key` to another tree, or to none. The hash's key is the holder's name.
local function replaceTreeIn(field, key, id)
  local previousId = redis.call('HGET', key, field)
  if previousId == id then
    return
  end
  -- Removing the field first makes a full Redis accept the writes.
  redis.call('HDEL', key, field)
  if id then
    holdTree(id, key)
    redis.call('HSET', key, field, id)
  end
  dropTree(previousId, key)
end

local function replaceTree(key, id)
  replaceTreeIn('tree', key, id)
end

-- A built image may be another owner's, if the operator has shared its template.
local function replaceImage(key, id)
  replaceTreeIn('image', key, id)
end

local function isImageGone(id)
  return id and redis.call('EXISTS', redisKeys.tree(id)) == 0
end

local function closeDraft(id)
  redis.call('ZREM', redisKeys.drafts, id)
  local key = redisKeys.draft(id)
  for _, name in ipairs(redis.call('HKEYS', key)) do
    dropTree(name:match('^tree:(.+)$'), key)
  end
  redis.call('DEL', key)
end

-- Returns how much more the owner may store, and the name of the nearer limit. `quotaBytes` may be nil.
local function storageRoomOf(owner, quotaBytes)
  local capacityBytes = redis.call('HGET', redisKeys.storedLimits, 'capacity')
  local quotaRoom = (tonumber(quotaBytes) or math.huge) - storedBytesOf(owner)
  local diskRoom = diskShareOf(owner, capacityBytes) - storageBytesOf(owner)
  -- A reply can carry only a whole number.
  return math.min(quotaRoom, diskRoom, 2 ^ 52), quotaRoom <= diskRoom and 'storedQuota' or 'diskShare'
end

-- Returns the name of the limit that keeps the owner from adding a record that lasts, or nil if there is none.
local function findStoredLimit(owner, quotaBytes)
  local roomBytes, limit = storageRoomOf(owner, quotaBytes)
  if roomBytes <= 0 then
    return limit
  end
  if hasUsedRedisShare(owner, math.max(0, redisRoomBelow(1))) then
    return 'redisShare'
  end
  return nil
end

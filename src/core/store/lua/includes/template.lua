-- Ends and erases builds and their templates. keyspace.ts lists their fields.

--- @include "clock"
--- @include "trees"

-- A template keeps this many of its latest builds, besides those that are open or have a tag.
local KEPT_BUILDS = 3
local READ_GRACE_MS = 60 * 1000
local MAX_TAGS = 100
-- A build that its worker has not reported on for this long is ended.
local BUILD_LEASE_MS = 15 * 1000

local function isOpenBuild(id)
  return redis.call('ZSCORE', redisKeys.buildDeadlines, id) ~= false
end

local function isBuildOf(worker, id)
  return isOpenBuild(id) and redis.call('HGET', redisKeys.build(id), 'worker') == worker
end

-- Counts more of a build's record against its owner's share of Redis.
local function chargeBuild(id, bytes)
  redis.call('HINCRBY', redisKeys.build(id), 'chargedBytes', bytes)
  addToCounter(redisKeys.usage, 'redis:' .. redis.call('HGET', redisKeys.build(id), 'owner'), bytes)
end

-- Returns the id of each tag's build, by the tag's name, and how many tags there are.
local function tagsOf(template)
  local fields = redis.call('HGETALL', redisKeys.template(template))
  local tags = {}
  local count = 0
  for i = 1, #fields, 2 do
    local tag = fields[i]:match('^tag:(.+)$')
    if tag then
      tags[tag] = fields[i + 1]
      count = count + 1
    end
  end
  return tags, count
end

local function hasRoomForTags(template, names)
  local tags, count = tagsOf(template)
  for _, name in ipairs(names) do
    count = count + (tags[name] and 0 or 1)
  end
  return count <= MAX_TAGS
end

-- Returns the ids of the template's builds that no worker has taken yet, the oldest first.
local function waitingBuildsOf(template)
  local ids = {}
  for _, id in ipairs(redis.call('ZRANGE', redisKeys.templateBuilds(template), 0, -1)) do
    if redis.call('HGET', redisKeys.build(id), 'status') == 'waiting' then
      table.insert(ids, id)
    end
  end
  return ids
end

local function holdInBuild(id, tree)
  redis.call('SADD', redisKeys.buildTrees(id), tree)
  holdTree(tree, redisKeys.build(id))
end

-- Returns the id of the owner's tree that is cached under `hash`, or false. If `tree` is given, it is cached first.
local function useCache(owner, hash, tree)
  local key = redisKeys.buildCache(owner, hash)
  tree = tree or redis.call('GET', key)
  -- Removing the key first makes a full Redis accept the writes.
  redis.call('DEL', key)
  if not tree or not isTreeOf(owner, tree) then
    return false
  end
  redis.call('SET', key, tree)
  redis.call('HSET', redisKeys.tree(tree), 'cached:' .. hash, 1)
  return tree
end

local function eraseBuild(id)
  local key = redisKeys.build(id)
  local owner, template, chargedBytes = unpack(redis.call('HMGET', key, 'owner', 'template', 'chargedBytes'))
  redis.call('ZREM', redisKeys.buildDeadlines, id)
  redis.call('ZREM', redisKeys.templateBuilds(template), id)
  redis.call('SREM', redisKeys.ownerRunningBuilds(owner), id)
  addToCounter(redisKeys.usage, 'redis:' .. owner, -chargedBytes)
  -- A build can hold hundreds of large trees.
  shouldDeferDeletion = true
  for _, tree in ipairs(redis.call('SMEMBERS', redisKeys.buildTrees(id))) do
    dropTree(tree, key)
  end
  redis.call('DEL', key, redisKeys.buildLog(id), redisKeys.buildTrees(id))
end

-- A build that has only just ended is kept too, because its caller has yet to read how it went.
local function pruneBuilds(template)
  local isTagged = {}
  for _, id in pairs((tagsOf(template))) do
    isTagged[id] = true
  end
  for _, id in ipairs(redis.call('ZRANGE', redisKeys.templateBuilds(template), 0, -KEPT_BUILDS - 1)) do
    local finishedAt = redis.call('HGET', redisKeys.build(id), 'finishedAt')
    if finishedAt and nowMs - finishedAt > READ_GRACE_MS and not isTagged[id] then
      eraseBuild(id)
    end
  end
end

-- `field` is 'image' or 'failure'.
local function endBuild(id, field, json)
  local key = redisKeys.build(id)
  redis.call('ZREM', redisKeys.buildDeadlines, id)
  redis.call('SREM', redisKeys.ownerRunningBuilds(redis.call('HGET', key, 'owner')), id)
  redis.call('HSET', key, 'status', field == 'image' and 'ready' or 'error', 'finishedAt', nowMs, field, json)
  chargeBuild(id, #json)
end

local function eraseTemplate(id)
  local key = redisKeys.template(id)
  local owner, name = unpack(redis.call('HMGET', key, 'owner', 'name'))
  redis.call('HDEL', redisKeys.ownerTemplates(owner), name)
  for _, build in ipairs(redis.call('ZRANGE', redisKeys.templateBuilds(id), 0, -1)) do
    eraseBuild(build)
  end
  redis.call('DEL', key)
end

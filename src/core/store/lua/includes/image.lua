-- The records of stored images, each of which holds the trees of its parts.

--- @include "trees"

local function treesOfImage(json)
  local image = cjson.decode(json)
  local trees = { image.config.tree }
  for _, layer in ipairs(image.layers) do
    table.insert(trees, layer.tree)
  end
  return trees
end

-- An image and its replacement can share layers, so each is a holder of its own.
local function holderOfImage(field, json)
  return redisKeys.images .. ':' .. field .. ':' .. cjson.decode(json).config.digest
end

local function dropTreesOfImage(field, json)
  for _, tree in ipairs(treesOfImage(json)) do
    dropTree(tree, holderOfImage(field, json))
  end
end

local function eraseImage(field)
  local json = redis.call('HGET', redisKeys.images, field)
  redis.call('ZREM', redisKeys.imagesWanted, field)
  if json then
    redis.call('HDEL', redisKeys.images, field)
    dropTreesOfImage(field, json)
  end
end

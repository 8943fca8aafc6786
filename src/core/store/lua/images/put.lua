-- Records an image whose parts are all in storage, unless a later build of the same recipe is there already.
--
-- Arguments:
--   field   the image's field in `images`
--   image   the StoredImage, as JSON
-- Reply: 'stored', 'superseded', or 'stale' if one of its trees is gone.

--- @include "image"

local previous = redis.call('HGET', redisKeys.images, args.field)
if previous and cjson.decode(previous).createdAt >= cjson.decode(args.image).createdAt then
  return 'superseded'
end
for _, tree in ipairs(treesOfImage(args.image)) do
  if isImageGone(tree) then
    return 'stale'
  end
end

redis.call('HSET', redisKeys.images, args.field, args.image)
redis.call('ZADD', redisKeys.imagesWanted, nowMs, args.field)
for _, tree in ipairs(treesOfImage(args.image)) do
  holdTree(tree, holderOfImage(args.field, args.image))
end
if previous then
  dropTreesOfImage(args.field, previous)
end
return 'stored'

-- Erases every image that has a damaged part, so that the hosts which have those images store them again.
--
-- Arguments:
--   tree   the id of that part's tree
-- Reply: nil.

--- @include "image"

for _, field in ipairs(redis.call('HKEYS', redisKeys.images)) do
  for _, tree in ipairs(treesOfImage(redis.call('HGET', redisKeys.images, field))) do
    if tree == args.tree then
      eraseImage(field)
    end
  end
end

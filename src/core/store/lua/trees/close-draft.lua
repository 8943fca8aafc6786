-- Closes a draft. Its trees that have no other holder, and its packs that no tree uses, are deleted.
--
-- Arguments:
--   id      the draft's id
--   packs   a JSON array of the ids of the packs that it has stored
-- Reply: nil.

--- @include "trees"

closeDraft(args.id)
for _, pack in ipairs(cjson.decode(args.packs)) do
  if redis.call('HEXISTS', redisKeys.packUsers, pack) == 0 then
    redis.call('ZADD', redisKeys.packTrash, nowMs, pack)
  end
end

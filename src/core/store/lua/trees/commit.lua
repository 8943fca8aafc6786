-- Records a tree whose packs are all in storage. Its draft is its first holder.
--
-- Arguments:
--   draft   the draft's id, with which the ids of its packs begin
--   tree    the Tree, as JSON
-- Reply: 1, or nil if one of the packs may have been deleted.

--- @include "trees"

local draftKey = redisKeys.draft(args.draft)
local owner = redis.call('HGET', draftKey, 'owner')
if not owner then
  return nil
end

local tree = cjson.decode(args.tree)
for _, pack in ipairs(packsOf(tree)) do
  local isNew = pack.id:sub(1, #args.draft) == args.draft
  if not isNew and redis.call('HEXISTS', redisKeys.packUsers, pack.id) == 0 then
    return nil
  end
end

-- Beginning with a removal makes a full Redis accept the writes.
redis.call('SREM', redisKeys.unheldTrees, tree.id)
if redis.call('HSETNX', draftKey, 'tree:' .. tree.id, 1) == 1 then
  redis.call('HSET', redisKeys.tree(tree.id), 'owner', owner, 'tree', args.tree)
  holdTree(tree.id, draftKey)
  countTree(owner, args.tree, 1)
end
return 1

-- Keeps an earlier tree for as long as a draft is open.
--
-- Arguments:
--   draft   the draft's id
--   tree    the tree's id
-- Reply: 1, or nil if the tree or the draft is gone.

--- @include "trees"

local draftKey = redisKeys.draft(args.draft)
local owner = redis.call('HGET', draftKey, 'owner')
if not owner or not isTreeOf(owner, args.tree) then
  return nil
end
redis.call('HSET', draftKey, 'tree:' .. args.tree, 1)
holdTree(args.tree, draftKey)
return 1

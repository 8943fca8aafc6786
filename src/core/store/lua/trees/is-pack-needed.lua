-- Tells whether a pack in storage must be left alone.
--
-- Arguments:
--   id      the pack's id
--   draft   the id of the draft that wrote it
-- Reply: 1 if a tree uses it, if its draft may yet commit one, or if it is waiting in the trash, and otherwise 0.

local isNeeded = redis.call('HEXISTS', redisKeys.packUsers, args.id) == 1
  or redis.call('EXISTS', redisKeys.draft(args.draft)) == 1
  or redis.call('ZSCORE', redisKeys.packTrash, args.id)
return isNeeded and 1 or 0

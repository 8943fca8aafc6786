-- Reads what a worker needs to bring back a sandbox, or to start one from another's files.
--
-- Arguments:
--   id   the sandbox's id
-- Reply: { its Tree as JSON, its sealed settings, the time of the save }, or nil if it has no saved files.

local treeId, sealed, savedAt = unpack(redis.call('HMGET', redisKeys.sandbox(args.id), 'tree', 'sealed', 'savedAt'))
return treeId and { redis.call('HGET', redisKeys.tree(treeId), 'tree'), sealed, savedAt }

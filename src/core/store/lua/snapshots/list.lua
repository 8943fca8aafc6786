-- Lists an owner's snapshots, the newest first.
--
-- Arguments:
--   owner   the API key's id
-- Reply: { { reference, its creation in microseconds, its SnapshotSpec as JSON, its tree's id }, ... }.

local rows = {}
local index = redis.call('ZREVRANGE', redisKeys.ownerSnapshots(args.owner), 0, -1, 'WITHSCORES')
for i = 1, #index, 2 do
  local spec, tree = unpack(redis.call('HMGET', redisKeys.snapshot(args.owner, index[i]), 'spec', 'tree'))
  table.insert(rows, { index[i], index[i + 1], spec, tree })
end
return rows

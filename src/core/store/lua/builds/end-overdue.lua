-- Ends a few builds whose worker has fallen silent, or whose caller never sent their steps.
--
-- Arguments:
--   workerLost   the BuildFailure for the first kind, as JSON
--   notStarted   that for the second
-- Reply: the ids of the builds that lost their worker.

--- @include "template"

local BATCH_SIZE = 20

-- After an outage of Redis, healthy workers look silent too, until they have had time to report.
local answeringSince = redis.call('GET', redisKeys.answeringSince) or nowMs
if nowMs - answeringSince <= BUILD_LEASE_MS then
  return {}
end

local lostIds = {}
for _, id in ipairs(redis.call('ZRANGEBYSCORE', redisKeys.buildDeadlines, 0, nowMs, 'LIMIT', 0, BATCH_SIZE)) do
  local worker, template = unpack(redis.call('HMGET', redisKeys.build(id), 'worker', 'template'))
  endBuild(id, 'failure', worker and args.workerLost or args.notStarted)
  pruneBuilds(template)
  if worker then
    table.insert(lostIds, id)
  end
end
return lostIds

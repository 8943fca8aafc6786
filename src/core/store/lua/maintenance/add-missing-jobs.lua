-- Scans one page of open executions for queued ones that have no BullMQ job, and gives them one.
--
-- Arguments:
--   cursor   '0', or the cursor that the previous call returned
-- Reply: { the next cursor, { the id of each such execution, ... } }.

--- @include "clock"
--- @include "queue"
--- @include "record"

local PAGE_SIZE = 200
-- By this age, the api that created a record has either added its job or retracted the record.
local JOB_EXPECTED_AFTER_MS = 5000

local function isMissingJob(id)
  local status, owner, queue, createdAt = getFields(id, 'status', 'owner', 'queue', 'createdAt')
  if status ~= 'queued' or nowMs - createdAt <= JOB_EXPECTED_AFTER_MS then
    return false
  end
  local isParked = redis.call('ZSCORE', redisKeys.ownerParked(owner), id)
  if isParked or isHeld(id) or isRevoked(id) or getField(id, 'awaitsApproval') then
    return false
  end
  return redis.call('EXISTS', redisKeys.job(queue, id)) == 0
end

local nextCursor, idsAndScores = unpack(redis.call('ZSCAN', redisKeys.deadlines, args.cursor, 'COUNT', PAGE_SIZE))
local ids = {}
for i = 1, #idsAndScores, 2 do
  local id = idsAndScores[i]
  if isMissingJob(id) then
    restoreJob(id)
    table.insert(ids, id)
  end
end
return { nextCursor, ids }

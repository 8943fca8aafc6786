-- Gives jobs back to an owner's oldest parked executions, if the owner is below its stored limit again.
--
-- Arguments:
--   owner              the API key's id
--   storedQuotaBytes   how many bytes of results the owner may keep
-- Reply: nil.

--- @include "queue"
--- @include "record"
--- @include "usage"

-- The batch is small, so that little has to be parked again when its first results use up the room.
local BATCH_SIZE = 16

saveStoredLimit(args.owner, args.storedQuotaBytes)
if isAtStoredLimit(args.owner) then
  return nil
end

local idsAndScores = redis.call('ZPOPMIN', redisKeys.ownerParked(args.owner), BATCH_SIZE)
for i = 1, #idsAndScores, 2 do
  local id = idsAndScores[i]
  if isOpen(id) then
    restoreJob(id)
  end
end

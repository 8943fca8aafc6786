-- Opens and closes approvals. keyspace.ts lists their fields.

--- @include "audit"
--- @include "clock"
--- @include "counters"

local APPROVAL_VERSION = 1
local APPROVAL_RETENTION_MS = 24 * 60 * 60 * 1000
-- An owner's oldest closed approvals are deleted early once it has this many.
local MAX_KEPT_APPROVALS = 200
-- An approval costs Redis this much beyond its texts.
local APPROVAL_OVERHEAD_BYTES = 1024
-- An api withdraws a sandbox's approval if its worker has not polled for this long.
local POLL_TIMEOUT_MS = 15000
local ACTION_BY_STATUS = {
  pending = 'approval.request',
  approved = 'approval.approve',
  denied = 'approval.deny',
  expired = 'approval.expire',
  withdrawn = 'approval.withdraw',
}

local function getApprovalFields(id, ...)
  return unpack(redis.call('HMGET', redisKeys.approval(id), ...))
end

-- `event` has the fields of an AuditEvent that say who acted.
local function auditApproval(id, event)
  local status, keyName, summary, reason = getApprovalFields(id, 'status', 'keyName', 'summary', 'reason')
  event.action = ACTION_BY_STATUS[status]
  event.keyName = keyName
  event.subject = id
  event.detail = reason and summary .. ' Reason: ' .. reason or summary
  local isAnswer = status == 'approved' or status == 'denied'
  appendAudit(isAnswer and 'answer' or 'approval', cjson.encode(event))
end

local function deleteApproval(id)
  local owner, chargedBytes = getApprovalFields(id, 'owner', 'chargedBytes')
  redis.call('ZREM', redisKeys.approvalDeadlines, id)
  if owner then
    redis.call('ZREM', redisKeys.ownerApprovals(owner), id)
    redis.call('DEL', redisKeys.approval(id))
    addToCounter(redisKeys.usage, 'redis:' .. owner, -chargedBytes)
  end
end

-- Deletes the owner's oldest closed approvals, until it has `keptCount` in all, or none if that is nil.
local function deleteClosedApprovals(owner, keptCount)
  local index = redisKeys.ownerApprovals(owner)
  for _, id in ipairs(redis.call('ZRANGE', index, 0, -1)) do
    if redis.call('ZCARD', index) <= (keptCount or 0) then
      return
    end
    if getApprovalFields(id, 'status') ~= 'pending' then
      deleteApproval(id)
    end
  end
end

local function hasRoomForApproval(owner, asked)
  return redis.call('ZCARD', redisKeys.ownerPendingApprovals(owner)) < asked.maxPending
end

-- `asked` is a NewApproval of approvals.ts. `subjectField` is 'execution' or 'sandbox'.
local function openApproval(owner, keyName, asked, subjectField, subjectId)
  local id = asked.id
  local expiresAt = nowMs + asked.timeoutMs
  local bytes = APPROVAL_OVERHEAD_BYTES + #asked.question + #asked.env + #asked.summary
  deleteClosedApprovals(owner, MAX_KEPT_APPROVALS - 1)
  addToCounter(redisKeys.usage, 'redis:' .. owner, bytes)
  redis.call(
    'HSET', redisKeys.approval(id),
    'v', APPROVAL_VERSION,
    'owner', owner,
    'keyName', keyName,
    'status', 'pending',
    'question', asked.question,
    'env', asked.env,
    'summary', asked.summary,
    'chargedBytes', bytes,
    'createdAt', nowMs,
    'expiresAt', expiresAt,
    subjectField, subjectId
  )
  redis.call('ZADD', redisKeys.ownerApprovals(owner), nowMicros, id)
  redis.call('ZADD', redisKeys.ownerPendingApprovals(owner), nowMicros, id)
  redis.call('ZADD', redisKeys.approvalDeadlines, expiresAt, id)
  auditApproval(id, { actor = keyName })
end

-- Its first write is a removal, so it also works on a full Redis.
local function renewApproval(id)
  redis.call('ZREM', redisKeys.approvalDeadlines, id)
  redis.call('ZADD', redisKeys.approvalDeadlines, math.min(getApprovalFields(id, 'expiresAt'), nowMs + POLL_TIMEOUT_MS), id)
end

-- Does nothing unless the approval is pending. `actor` and `reason` may be nil. It also works on a full Redis.
local function closeApproval(id, status, actor, reason)
  local key = redisKeys.approval(id)
  local owner, currentStatus = getApprovalFields(id, 'owner', 'status')
  if currentStatus ~= 'pending' then
    return
  end
  redis.call('HDEL', key, 'env')
  redis.call('ZREM', redisKeys.ownerPendingApprovals(owner), id)
  redis.call('HSET', key, 'status', status, 'closedAt', nowMs)
  for name, value in pairs({ answeredBy = actor and actor.actor, reason = reason }) do
    redis.call('HSET', key, name, value)
  end
  redis.call('ZADD', redisKeys.approvalDeadlines, nowMs + APPROVAL_RETENTION_MS, id)
  auditApproval(id, actor or {})
end

-- Opens and closes approvals. keyspace.ts lists their fields.

--- @include "audit"
--- @include "clock"

local APPROVAL_VERSION = 1
local APPROVAL_RETENTION_MS = 24 * 60 * 60 * 1000
-- An owner's oldest closed approvals are deleted early once it has this many.
local MAX_KEPT_APPROVALS = 200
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
  appendAudit('approval', cjson.encode(event))
end

local function deleteApproval(id)
  local owner = getApprovalFields(id, 'owner')
  redis.call('ZREM', redisKeys.approvalDeadlines, id)
  if owner then
    redis.call('ZREM', redisKeys.ownerApprovals(owner), id)
    redis.call('DEL', redisKeys.approval(id))
  end
end

local function deleteOldestClosed(owner)
  local index = redisKeys.ownerApprovals(owner)
  if redis.call('ZCARD', index) < MAX_KEPT_APPROVALS then
    return
  end
  for _, id in ipairs(redis.call('ZRANGE', index, 0, -1)) do
    if getApprovalFields(id, 'status') ~= 'pending' then
      return deleteApproval(id)
    end
  end
end

local function hasRoomForApproval(owner, asked)
  return redis.call('ZCARD', redisKeys.ownerPendingApprovals(owner)) < asked.maxPending
end

-- `asked` is a NewApproval of approvals.ts. `subjectField` is 'execution' or 'sandbox'. Returns when it expires.
local function openApproval(owner, keyName, asked, subjectField, subjectId)
  local id = asked.id
  local expiresAt = nowMs + asked.timeoutMs
  deleteOldestClosed(owner)
  redis.call(
    'HSET', redisKeys.approval(id),
    'v', APPROVAL_VERSION,
    'owner', owner,
    'keyName', keyName,
    'status', 'pending',
    'question', asked.question,
    'env', asked.env,
    'summary', asked.summary,
    'createdAt', nowMs,
    'expiresAt', expiresAt,
    subjectField, subjectId
  )
  redis.call('ZADD', redisKeys.ownerApprovals(owner), nowMicros, id)
  redis.call('ZADD', redisKeys.ownerPendingApprovals(owner), nowMicros, id)
  redis.call('ZADD', redisKeys.approvalDeadlines, expiresAt, id)
  auditApproval(id, { actor = keyName })
  return expiresAt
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

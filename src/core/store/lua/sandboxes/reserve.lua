-- Creates the record of a sandbox that no worker has yet, unless the request repeats an earlier one or exceeds a limit.
--
-- Arguments:
--   id                 the new sandbox's id
--   owner              the API key's id
--   keyName            the API key's name
--   maxSandboxes       how many sandboxes the owner may have, apart from those that are paused and stored
--   maxStored          how many of those it may have
--   storedQuotaBytes   how much the owner may store
--   accessToken        the token that opens the sandbox
--   trafficToken       the token that opens its previews
--   spec               its SandboxSpec, as JSON
--   volumes            a JSON array of the ids of the volumes that it mounts
--   image?             the tree of its template, if that was built through the API
--   source?            the key of the snapshot's or the sandbox's record whose files it starts with
--   sourceTree?        the tree that this record must still have
--   idempotencyHash?   the hash of the caller's idempotency key
--   fingerprint?       the hash of the request's body, given with idempotencyHash
-- Reply: { 'reserved' | the name of the reason for a refusal, id }, or { 'repeated' | 'conflict', the earlier id }.

--- @include "api-key"
--- @include "clock"
--- @include "sandbox"

local SANDBOX_RECORD_VERSION = 2
local IDEMPOTENCY_TTL_MS = 24 * 60 * 60 * 1000
-- The record is erased after this long unless the api asks a worker to take it.
local UNASSIGNED_TTL_MS = 90 * 1000
-- The stream of new sandboxes goes back this far. A reader with an older cursor must scan all sandboxes again.
local CREATED_STREAM_RETENTION_MS = 5 * 60 * 1000

local id = args.id
local owner = args.owner
local recordKey = redisKeys.sandbox(id)
local idempotencyKey = args.idempotencyHash and redisKeys.sandboxIdempotency(owner, args.idempotencyHash)
local volumes = cjson.decode(args.volumes)

local function findRefusal()
  if not isKeyCurrent(args.keyName, owner) then
    return 'revoked'
  end
  if isImageGone(args.image) then
    return 'sourceChanged'
  end
  for _, volume in ipairs(volumes) do
    if redis.call('HGET', redisKeys.volume(volume), 'owner') ~= owner then
      return 'sourceChanged'
    end
  end
  local tree = args.source and redis.call('HGET', args.source, 'tree')
  if args.source and not (tree and isTreeOf(owner, tree) and tree == (args.sourceTree or tree)) then
    return 'sourceChanged'
  end
  -- An api answers 'full' by storing a frozen sandbox, so that comes last, and counts as one more that is stored.
  local isFull = hasAllSandboxes(owner, args.maxSandboxes)
  local storedCount = redis.call('SCARD', redisKeys.ownerStoredSandboxes(owner))
  if storedCount > 0 and storedCount + (isFull and 1 or 0) >= tonumber(args.maxStored) then
    return 'tooManyStored'
  end
  return findStoredLimit(owner, args.storedQuotaBytes) or (isFull and 'full')
end

local earlierId = idempotencyKey and redis.call('GET', idempotencyKey)
if earlierId and keepIfAlive(earlierId) then
  local isSameRequest = getSandboxFields(earlierId, 'fingerprint') == args.fingerprint
  return { isSameRequest and 'repeated' or 'conflict', earlierId }
end
if redisRoomBelow(1) + getCounter(redisKeys.accounts, 'reserved') <= 0 then
  return redis.error_reply('OOM for new work')
end
local refusal = findRefusal()
if refusal then
  return { refusal, id }
end

redis.call(
  'HSET', recordKey,
  'v', SANDBOX_RECORD_VERSION,
  'owner', owner,
  'accessToken', args.accessToken,
  'trafficToken', args.trafficToken,
  'description', args.spec,
  'volumes', args.volumes,
  'placingUntil', nowMs + UNASSIGNED_TTL_MS
)
replaceImage(recordKey, args.image or false)
if args.source then
  local tree, sealed, savedAt = unpack(redis.call('HMGET', args.source, 'tree', 'sealed', 'savedAt'))
  replaceTree(recordKey, tree)
  setSandboxFields(id, 'sealed', sealed, 'savedAt', savedAt)
end
for _, volume in ipairs(volumes) do
  redis.call('SADD', redisKeys.volumeSandboxes(volume), id)
end
redis.call('SADD', redisKeys.ownerSandboxes(owner), id)
redis.call('SADD', redisKeys.sandboxes, id)
chargeSandboxFields(id)
indexSandbox(id)
redis.call('XADD', redisKeys.sandboxesCreated, 'MINID', '~', nowMs - CREATED_STREAM_RETENTION_MS, '*', 'id', id)
redis.call('PEXPIRE', redisKeys.sandboxesCreated, CREATED_STREAM_RETENTION_MS)
if idempotencyKey then
  redis.call('SET', idempotencyKey, id, 'PX', IDEMPOTENCY_TTL_MS)
  redis.call('HSET', recordKey, 'idempotency', idempotencyKey, 'fingerprint', args.fingerprint)
end
return { 'reserved', id }

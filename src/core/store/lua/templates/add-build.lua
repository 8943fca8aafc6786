-- Creates a build that waits for its steps, and its template if the name is new.
--
-- Arguments:
--   id                 the new build's id
--   owner              the API key's id
--   keyName            the API key's name
--   name               the template's name
--   newTemplateId      the id that the template gets if it is new
--   tags               a JSON array of the tags that the build gets once it is ready
--   size               the size of its sandboxes, as JSON
--   uploadToken        the token for uploads, unless another build is using the present one
--   maxTemplates       how many templates the owner may have
--   storedQuotaBytes   how much the owner may store
-- Reply: { 'created' | the name of the reason for a refusal, the template's id }.

--- @include "api-key"
--- @include "template"

local RECORD_VERSION = 1
-- A caller has this long to upload its files and to send its steps.
local WAITING_TTL_MS = 2 * 60 * 60 * 1000
-- A caller that gives up leaves its build waiting, so past this many the oldest is taken to be one of those.
local MAX_WAITING_BUILDS = 64
local MAX_BUILDS = 500

local owner = args.owner
local existingId = redis.call('HGET', redisKeys.ownerTemplates(owner), args.name)
local template = existingId or args.newTemplateId
local templateKey = redisKeys.template(template)

local function findRefusal()
  if not isKeyCurrent(args.keyName, owner) then
    return 'revoked'
  end
  if not existingId and redis.call('HLEN', redisKeys.ownerTemplates(owner)) >= tonumber(args.maxTemplates) then
    return 'full'
  end
  if not hasRoomForTags(template, cjson.decode(args.tags)) then
    return 'tooManyTags'
  end
  if redis.call('ZCARD', redisKeys.templateBuilds(template)) >= MAX_BUILDS then
    return 'tooOften'
  end
  return findStoredLimit(owner, args.storedQuotaBytes)
end

pruneBuilds(template)
local refusal = findRefusal()
if refusal then
  return { refusal, template }
end

if not existingId then
  redis.call('HSET', templateKey, 'v', RECORD_VERSION, 'owner', owner, 'name', args.name, 'createdAt', nowMs)
  redis.call('HSET', redisKeys.ownerTemplates(owner), args.name, template)
end
local waitingIds = waitingBuildsOf(template)
if #waitingIds == 0 then
  redis.call('HSET', templateKey, 'uploadToken', args.uploadToken)
elseif #waitingIds >= MAX_WAITING_BUILDS then
  eraseBuild(waitingIds[1])
end

redis.call(
  'HSET', redisKeys.build(args.id),
  'v', RECORD_VERSION,
  'owner', owner,
  'template', template,
  'status', 'waiting',
  'tags', args.tags,
  'size', args.size,
  'createdAt', nowMs
)
chargeBuild(args.id, RECORD_OVERHEAD_BYTES + #args.tags)
redis.call('HSET', templateKey, 'latest', args.id)
redis.call('ZADD', redisKeys.templateBuilds(template), redis.call('HINCRBY', templateKey, 'buildCount', 1), args.id)
redis.call('ZADD', redisKeys.buildDeadlines, nowMs + WAITING_TTL_MS, args.id)
return { 'created', template }

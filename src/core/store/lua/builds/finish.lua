-- Ends a worker's build. One that is ready gets its tags, unless a later build has them already.
--
-- Arguments:
--   id         the build's id
--   worker     the worker's id
--   image?     an ImageSummary as JSON, whose tree the build must hold already
--   failure?   otherwise, a BuildFailure as JSON
-- Reply: 1, or nil if the build has ended or is gone.

--- @include "template"

if not isBuildOf(args.worker, args.id) then
  return nil
end
local template, tagsJson = unpack(redis.call('HMGET', redisKeys.build(args.id), 'template', 'tags'))

local function numberOf(id)
  return tonumber(redis.call('ZSCORE', redisKeys.templateBuilds(template), id))
end

if args.image then
  endBuild(args.id, 'image', args.image)
  local tags = tagsOf(template)
  for _, tag in ipairs(cjson.decode(tagsJson)) do
    if not tags[tag] or numberOf(tags[tag]) < numberOf(args.id) then
      redis.call('HSET', redisKeys.template(template), 'tag:' .. tag, args.id)
    end
  end
else
  endBuild(args.id, 'failure', args.failure)
end
pruneBuilds(template)
return 1

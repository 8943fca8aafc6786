-- Points tags to a build that is ready, or removes them.
--
-- Arguments:
--   template   the template's id
--   tags       a JSON array of names
--   build?     the build's id. Without it, the tags are removed
-- Reply: 'changed', 'gone' or 'tooManyTags'.

--- @include "template"

local key = redisKeys.template(args.template)
local tags = cjson.decode(args.tags)
if args.build then
  local template, status = unpack(redis.call('HMGET', redisKeys.build(args.build), 'template', 'status'))
  if template ~= args.template or status ~= 'ready' then
    return 'gone'
  end
  if not hasRoomForTags(template, tags) then
    return 'tooManyTags'
  end
end
for _, tag in ipairs(tags) do
  redis.call('HDEL', key, 'tag:' .. tag)
  if args.build then
    redis.call('HSET', key, 'tag:' .. tag, args.build)
  end
end
pruneBuilds(args.template)
return 'changed'

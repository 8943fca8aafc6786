-- Erases a template and its builds. Sandboxes, snapshots and executions that were made from it keep their image.
--
-- Arguments:
--   id   the template's id
-- Reply: 1, or 0 if there is no such template.

--- @include "template"

if redis.call('EXISTS', redisKeys.template(args.id)) == 0 then
  return 0
end
eraseTemplate(args.id)
return 1

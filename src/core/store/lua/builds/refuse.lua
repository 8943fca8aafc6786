-- Ends a build whose steps were refused, unless a worker has taken it.
--
-- Arguments:
--   id        the build's id
--   failure   a BuildFailure, as JSON
-- Reply: nil.

--- @include "template"

if redis.call('HGET', redisKeys.build(args.id), 'status') == 'waiting' then
  endBuild(args.id, 'failure', args.failure)
end

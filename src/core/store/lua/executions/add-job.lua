-- Adds the job of a queued execution that was created without one. Repeating the call is safe.
--
-- Arguments:
--   id   the execution's id
-- Reply: nil.

--- @include "queue"
--- @include "record"

if getField(args.id, 'status') == 'queued' then
  restoreJob(args.id)
end

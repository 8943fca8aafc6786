-- Announces a job that a worker has put back in its queue.
--
-- Arguments:
--   queue   the queue's name
-- Reply: nil.

--- @include "listeners"

wakeListeners(args.queue)

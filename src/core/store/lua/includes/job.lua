-- Adds an execution's BullMQ job. It writes what BullMQ's own `Queue.add` would, so that a record and its job appear in
-- one step. It leaves out BullMQ's events and its marker for blocking workers, which nothing here reads.

--- @include "clock"
--- @include "listeners"
--- @include "record"

local JOB_VERSION = 1
-- In a job's score, the priority comes above a counter of this range.
local PRIORITY_STEP = 2 ^ 32
-- The jobs of batches have the upper half of that range, so a single execution goes first among jobs with one turn.
local ORDER_RANGE = PRIORITY_STEP / 2

-- A lower priority goes first. The job carries the execution's size, so a worker need not read the record to find room.
local function addJob(id, priority)
  local queue, header, compiles, checker, batchId = getFields(id, 'queue', 'header', 'compiles', 'checker', 'batch')
  local job = redisKeys.job(queue, id)
  if redis.call('EXISTS', job) == 1 then
    return
  end
  local limits = cjson.decode(header).limits
  local size = { cpus = limits.cpus, memoryMb = limits.memoryMb, compiles = compiles == '1' }
  size.checker = checker and cjson.decode(checker) or nil
  redis.call(
    'HSET', job,
    'name', 'execution',
    'data', cjson.encode({ v = JOB_VERSION, size = size }),
    'opts', cjson.encode({ jobId = id, priority = priority, removeOnComplete = true, removeOnFail = true }),
    'timestamp', nowMs,
    'delay', 0,
    'priority', priority
  )
  local order = redis.call('INCR', redisKeys.queuePart(queue, 'pc')) % ORDER_RANGE + (batchId and ORDER_RANGE or 0)
  redis.call('ZADD', redisKeys.queuePart(queue, 'prioritized'), priority * PRIORITY_STEP + order, id)
  -- Workers add events of BullMQ's all the same, so it keeps as few as it allows.
  redis.call('HSETNX', redisKeys.queuePart(queue, 'meta'), 'opts.maxLenEvents', 1)
  wakeListeners(queue)
end

-- Writes the record of a new execution, whether it is a single one or an item of a batch.

--- @include "counters"
--- @include "objects"
--- @include "queue"
--- @include "record"
--- @include "trees"
--- @include "usage"

-- `fields` are stored as they are, and a nil one is left out. `parts` has `inputFile`, `tree` and `image`, each of which
-- may be nil. Returns the priority for the execution's job, which the caller adds.
local function createQueuedRecord(id, fields, parts)
  local namesAndValues = { 'attempts', 0, 'reserved', RESERVED_BYTES }
  for name, value in pairs(fields) do
    table.insert(namesAndValues, name)
    table.insert(namesAndValues, value)
  end
  setFields(id, unpack(namesAndValues))
  if parts.tree then
    replaceTree(redisKeys.execution(id), parts.tree)
  end
  if parts.image then
    replaceImage(redisKeys.execution(id), parts.image)
  end
  if parts.inputFile then
    attachInputFile(id, parts.inputFile, fields.inputBytes)
  end
  redis.call('ZADD', redisKeys.deadlines, fields.createdAt + fields.queueTimeoutMs, id)
  setStatus(id, 'queued')
  addStatusEvent(id, '0-1', 'queued', 0)
  addToCounter(redisKeys.accounts, 'reserved', RESERVED_BYTES)
  chargeOpenRecord(id, recordBytes(id) + RESERVED_BYTES)
  return joinQueue(id, fields.owner, fields.queue, fields.inputBytes + #fields.header)
end

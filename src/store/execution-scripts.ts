// Every change of an execution's state. Each is one atomic script, so that an execution ends exactly once
// however many apis and workers race for it, and all times come from Redis's one clock.
//
//   execution:ID                hash    the record
//   execution:ID:events         stream  ids are "attempt-sequence"
//   execution:ID:output         string  a large output, apart from the record so that it can be read in slices
//   execution:ID:output:readers string  how many are reading it as it expires
//   deadlines                   zset    open executions, by when to give up on them
//   expiries                    zset    "owner:ID" of ended ones, by when their record expires
//   owner:OWNER:executions      zset    by creation, in microseconds
//   owner:OWNER:open            set     those that count against its key's concurrency
//   idempotency:OWNER:HASH      string  an execution's id
import { QUEUE_ACCOUNTS, ROOM } from './accounting-scripts.js';
import { PREFIX } from './redis.js';

/** Of a queued execution, which is what a worker must understand. */
export const RECORD_VERSION = 1;
/** Of an ended one whose output is apart. */
const OUTPUT_APART_VERSION = 2;
/** An output above this is kept apart, and an api holds no more than this of it for each reader. */
export const SLICE_BYTES = 256 * 1024;

const PRELUDE = `
local P = '${PREFIX}'
local clock = redis.call('TIME')
local micros = clock[1] .. string.format('%06d', clock[2])
local now = math.floor(tonumber(micros) / 1000)

local function record(id) return P .. 'execution:' .. id end
local function events(id) return record(id) .. ':events' end
local function outputOf(id) return record(id) .. ':output' end
local function field(id, name) return redis.call('HGET', record(id), name) end
local function isOpen(id) local status = field(id, 'status') return status == 'queued' or status == 'running' end
local function isAttempt(id, attempt) return field(id, 'status') == 'running' and field(id, 'attempts') == attempt end
${QUEUE_ACCOUNTS}${ROOM}
-- The reverse of what makes an idempotency key lead here. The key may have moved on to a newer execution.
local function ownedIdempotencyKey(id)
  local key = field(id, 'idempotency')
  return key and redis.call('GET', key) == id and key
end

local function addStatusEvent(id, eventId, status, attempts)
  redis.call('XADD', events(id), eventId, 'event', 'status', 'data',
    '{"id":"' .. id .. '","status":"' .. status .. '","attempts":' .. attempts .. '}')
end

local function eventBytes(from)
  local bytes = 0
  for i = from, #ARGV, 3 do bytes = bytes + #ARGV[i + 2] end
  return bytes
end

-- An id that was added before is refused, so a batch can safely be sent again.
-- With no room, a stream's events end in 'truncated' for the rest of the attempt.
local function addEvents(id, attempt, from, hasRoom)
  local cut = {stdout = field(id, 'cut:stdout') == attempt, stderr = field(id, 'cut:stderr') == attempt}
  for i = from, #ARGV, 3 do
    local name, data = ARGV[i + 1], ARGV[i + 2]
    local stream = name == 'truncated' and cjson.decode(data).stream or name
    if not cut[stream] then
      if not hasRoom then name, data = 'truncated', '{"stream":"' .. stream .. '"}' end
      local isNew = type(redis.pcall('XADD', events(id), ARGV[i], 'event', name, 'data', data)) == 'string'
      if isNew and not hasRoom then
        cut[stream] = true
        redis.call('HSET', record(id), 'cut:' .. stream, attempt)
      end
    end
  end
end

-- Redis lets a script that has already written go on past its memory limit, so this removes before it adds.
local function close(id)
  redis.call('HDEL', record(id), 'input')
  redis.call('ZREM', P .. 'deadlines', id)
  redis.call('SREM', P .. 'owner:' .. field(id, 'owner') .. ':open', id)
  leaveQueue(id, false)
  releaseRoom(id)
end

local function finish(id, status, outcome, output, mayBeApart)
  close(id)
  local expiresAt = now + field(id, 'retentionMs')
  redis.call('HSET', record(id), 'status', status, 'outcome', outcome, 'finishedAt', now, 'expiresAt', expiresAt)
  if mayBeApart and #output > ${SLICE_BYTES} then
    redis.call('SET', outputOf(id), output, 'PXAT', expiresAt)
    redis.call('HSET', record(id), 'v', ${OUTPUT_APART_VERSION}, 'outputApart', #output)
  else
    redis.call('HSET', record(id), 'output', output)
  end
  redis.call('ZADD', P .. 'expiries', expiresAt, field(id, 'owner') .. ':' .. id)
  local key = ownedIdempotencyKey(id)
  if key then redis.call('PEXPIREAT', key, expiresAt) end
  redis.call('PEXPIREAT', record(id), expiresAt)
  redis.call('PEXPIREAT', events(id), expiresAt)
  redis.call('PUBLISH', P .. 'ended', id)
end

-- It never reached its program, so its idempotency key may start it anew.
local function freeIdempotencyKey(id)
  local key = ownedIdempotencyKey(id)
  if key then redis.call('DEL', key) end
end
`;

export const SCRIPTS = {
  /** Returns {outcome, id, priority, creation time}, or the name of the limit that is reached. */
  create: `${PRELUDE}
local id, owner, queue, header, input, queueTimeoutMs, retentionMs, requestId, idempotency, fingerprint, reserve = unpack(ARGV, 1, 11)
local keyName, concurrency, open = ARGV[12], tonumber(ARGV[13]), P .. 'owner:' .. owner .. ':open'
local key = idempotency ~= '' and P .. 'idempotency:' .. owner .. ':' .. idempotency
local earlier = key and redis.call('GET', key)
if earlier and redis.call('EXISTS', record(earlier)) == 1 then
  return {field(earlier, 'fingerprint') == fingerprint and 'repeated' or 'conflict', earlier, 1, now}
end

if concurrency and redis.call('SCARD', open) >= concurrency then return 'concurrency' end
local exceeded = exceededQuota(owner, #input + #header, unpack(ARGV, 14))
if exceeded then return exceeded end
if not hasRoomForWork(reserve) then return redis.error_reply('OOM for new work') end

redis.call('HSET', record(id), 'v', ${RECORD_VERSION}, 'owner', owner, 'status', 'queued', 'attempts', 0, 'queue', queue,
  'header', header, 'input', input, 'createdAt', now, 'queueTimeoutMs', queueTimeoutMs, 'retentionMs', retentionMs,
  'requestId', requestId, 'keyName', keyName)
if concurrency then redis.call('SADD', open, id) end
if key then
  redis.call('SET', key, id)
  redis.call('HSET', record(id), 'idempotency', key, 'fingerprint', fingerprint)
end
addStatusEvent(id, '0-1', 'queued', 0)
redis.call('ZADD', P .. 'deadlines', now + queueTimeoutMs, id)
redis.call('ZADD', P .. 'owner:' .. owner .. ':executions', micros, id)
reserveRoom(id, reserve)
return {'created', id, joinQueue(id, owner, queue, #input + #header), now}
`,

  /** Claims the next attempt. Returns nil if it has ended or is past its time in the queue, and 'held' if it is in other hands. */
  start: `${PRELUDE}
local id, claim, patienceMs, silenceMs, mayTakeOver = unpack(ARGV)
if not isOpen(id) then return nil end
-- The same claim again means that the first answer was lost on its way.
if field(id, 'claim') ~= claim then
  local deadline = tonumber(redis.call('ZSCORE', P .. 'deadlines', id))
  if field(id, 'status') == 'queued' and deadline and deadline < now then return nil end
  -- A job's lock also lapses in an outage. Only a silent worker is a dead one.
  local lastHeardAt = (deadline or 0) - patienceMs
  if field(id, 'status') == 'running' and (mayTakeOver ~= '1' or now - lastHeardAt < tonumber(silenceMs)) then return 'held' end
  redis.call('ZREM', P .. 'deadlines', id)
  redis.call('ZADD', P .. 'deadlines', now + patienceMs, id)
  leaveQueue(id, true)
  local attempt = redis.call('HINCRBY', record(id), 'attempts', 1)
  redis.call('HSET', record(id), 'status', 'running', 'claim', claim, 'startedAt', now)
  addStatusEvent(id, attempt .. '-0', 'running', attempt)
  redis.call('PUBLISH', P .. 'progress', id)
end
return redis.call('HMGET', record(id), 'v', 'attempts', 'input', 'header', 'requestId', 'createdAt', 'startedAt', 'cancel', 'released',
  'owner', 'keyName')
`,

  /** The worker's sign of life. It carries output, and returns 'go', 'cancel' or 'superseded'. */
  progress: `${PRELUDE}
local id, attempt, patienceMs = unpack(ARGV, 1, 3)
if not isAttempt(id, attempt) then return 'superseded' end
redis.call('ZREM', P .. 'deadlines', id)
redis.call('ZADD', P .. 'deadlines', now + patienceMs, id)
if #ARGV > 3 then
  addEvents(id, attempt, 4, roomForEvents() >= 0)
  redis.call('PUBLISH', P .. 'progress', id)
end
return field(id, 'cancel') and 'cancel' or 'go'
`,

  /** A worker that is stopping puts it back in the queue. Returns 0 if it has been cancelled, and should end instead. */
  release: `${PRELUDE}
local id, attempt = unpack(ARGV)
if not isAttempt(id, attempt) then return 1 end
if field(id, 'cancel') then return 0 end
redis.call('HDEL', record(id), 'claim')
redis.call('HSET', record(id), 'status', 'queued')
redis.call('HINCRBY', record(id), 'released', 1)
redis.call('ZADD', P .. 'deadlines', now + field(id, 'queueTimeoutMs'), id)
addStatusEvent(id, attempt .. '-999999999', 'queued', attempt)
redis.call('PUBLISH', P .. 'progress', id)
return 1
`,

  /** Returns 1 if this attempt is the one that ended it, also when it is told so twice, and 'no room' for the output. */
  finish: `${PRELUDE}
local id, attempt, status, outcome, output, neverRan, uncounted, mustFit = unpack(ARGV, 1, 8)
if not isAttempt(id, attempt) then return field(id, 'endedBy') == attempt and 1 or 0 end
local reserved, ofEvents = tonumber(field(id, 'reserved') or 0), eventBytes(9)
if mustFit == '1' and #output > reserved and roomForOutput() + ofEvents < 0 then return 'no room' end
close(id)
addEvents(id, attempt, 9, #output + ofEvents <= reserved or roomForEvents() >= 0)
redis.call('HSET', record(id), 'endedBy', attempt)
if uncounted == '1' then redis.call('HINCRBY', record(id), 'attempts', -1) end
if neverRan == '1' then freeIdempotencyKey(id) end
-- An api of an earlier release reserves nothing, and could not read an output that is apart.
finish(id, status, outcome, output, reserved > 0)
return 1
`,

  /** Returns {the status that it had, queue, header}, or nil if the owner has no such execution. */
  cancel: `${PRELUDE}
local id, owner, outcome, output = unpack(ARGV)
if field(id, 'owner') ~= owner then return nil end
local before = redis.call('HMGET', record(id), 'status', 'queue', 'header')
if before[1] == 'queued' then finish(id, 'cancelled', outcome, output) end
if before[1] == 'running' then
  redis.call('HDEL', record(id), 'cancel')
  redis.call('HSET', record(id), 'cancel', 1)
  redis.call('PUBLISH', P .. 'cancel', id)
end
return before
`,

  /** Returns what cancel does. */
  erase: `${PRELUDE}
local id, owner = unpack(ARGV)
if field(id, 'owner') ~= owner then return nil end
local before = redis.call('HMGET', record(id), 'status', 'queue', 'header')
close(id)
freeIdempotencyKey(id)
redis.call('ZREM', P .. 'owner:' .. owner .. ':executions', id)
redis.call('ZREM', P .. 'expiries', owner .. ':' .. id)
redis.call('DEL', record(id), events(id), outputOf(id))
redis.call('PUBLISH', P .. 'cancel', id)
redis.call('PUBLISH', P .. 'ended', id)
return before
`,

  /** Ends what is overdue and unlists what has expired. Returns {id, why, queue, header} of each ended. */
  sweep: `${PRELUDE}
local mayLoseWorkers, queueTimeout, workerLost, cancelled, output = unpack(ARGV)
local outcomes = {queue_timeout = queueTimeout, worker_lost = workerLost, cancelled = cancelled}
local ended = {}
for _, id in ipairs(redis.call('ZRANGEBYSCORE', P .. 'deadlines', 0, '(' .. now, 'LIMIT', 0, 500)) do
  local status, queue, header = unpack(redis.call('HMGET', record(id), 'status', 'queue', 'header'))
  if not isOpen(id) then
    redis.call('ZREM', P .. 'deadlines', id)
  elseif status == 'queued' or mayLoseWorkers == '1' then
    local why = status == 'queued' and 'queue_timeout' or field(id, 'cancel') and 'cancelled' or 'worker_lost'
    if field(id, 'attempts') == '0' then freeIdempotencyKey(id) end
    finish(id, why == 'cancelled' and why or 'error', outcomes[why], output)
    table.insert(ended, {id, why, queue, header})
  end
end
for _, member in ipairs(redis.call('ZRANGEBYSCORE', P .. 'expiries', 0, now, 'LIMIT', 0, 2000)) do
  local owner, id = member:match('^(.*):([^:]*)$')
  redis.call('ZREM', P .. 'owner:' .. owner .. ':executions', id)
  redis.call('ZREM', P .. 'expiries', member)
end
forgetAccountsIfIdle()
return ended
`,
};

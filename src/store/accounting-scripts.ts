// The parts of execution-scripts.ts that count what is queued, and what Redis has room for.
// A record notes what was counted for it, so each count is taken back once, and never for a record that had none.
//
//   accounts   hash   "executions" and "bytes" in the queues, in all and as "executions:OWNER" and "bytes:OWNER";
//                     "reserved" bytes for results; for fairness "turn:QUEUE", "last:QUEUE:OWNER", and the
//                     counts "waiting:QUEUE" and "waiting:QUEUE:OWNER"

/** BullMQ's limit. */
const LOWEST_PRIORITY = 2_097_151;

/** Shares of maxmemory. Events go first, because the result holds the same text. The rest is for Redis's own buffers. */
const FULL_AT = { work: 0.8, events: 0.85, output: 0.92 };

export const QUEUE_ACCOUNTS = `
local ACCOUNTS = P .. 'accounts'
local function account(name) return tonumber(redis.call('HGET', ACCOUNTS, name) or 0) end
local function charge(name, amount)
  local left = redis.call('HINCRBY', ACCOUNTS, name, amount)
  if left <= 0 then redis.call('HDEL', ACCOUNTS, name) end
  return left
end

local function exceededQuota(owner, bytes, keyExecutions, keyBytes, allExecutions, allBytes)
  if account('executions:' .. owner) >= tonumber(keyExecutions) then return 'eachKey.queuedExecutions' end
  if account('bytes:' .. owner) + bytes > tonumber(keyBytes) then return 'eachKey.queuedBytes' end
  if account('executions') >= tonumber(allExecutions) then return 'all.queuedExecutions' end
  if account('bytes') + bytes > tonumber(allBytes) then return 'all.queuedBytes' end
end

-- Returns its priority. Keys take turns: an execution gets the turn after its key's last, or after the one now served.
local function joinQueue(id, owner, queue, bytes)
  for _, suffix in ipairs({'', ':' .. owner}) do
    charge('executions' .. suffix, 1)
    charge('bytes' .. suffix, bytes)
  end
  local line = queue .. ':' .. owner
  local turn = math.max(account('turn:' .. queue), account('last:' .. line)) + 1
  redis.call('HSET', ACCOUNTS, 'last:' .. line, turn)
  redis.call('HSET', record(id), 'queuedBytes', bytes, 'turn', turn)
  charge('waiting:' .. queue, 1)
  local isFirst = charge('waiting:' .. line, 1) == 1
  -- Turns start again when a queue empties. If they run out first, a key with no backlog still goes to the front.
  return turn <= ${LOWEST_PRIORITY} and turn or isFirst and 1 or ${LOWEST_PRIORITY}
end

local function leaveQueue(id, isServed)
  local bytes, turn, owner, queue = unpack(redis.call('HMGET', record(id), 'queuedBytes', 'turn', 'owner', 'queue'))
  if not bytes then return end
  redis.call('HDEL', record(id), 'queuedBytes', 'turn')
  for _, suffix in ipairs({'', ':' .. owner}) do
    charge('executions' .. suffix, -1)
    charge('bytes' .. suffix, -bytes)
  end
  local line = queue .. ':' .. owner
  if charge('waiting:' .. line, -1) <= 0 then redis.call('HDEL', ACCOUNTS, 'last:' .. line) end
  if charge('waiting:' .. queue, -1) <= 0 then
    redis.call('HDEL', ACCOUNTS, 'turn:' .. queue)
  elseif isServed and tonumber(turn) > account('turn:' .. queue) then
    redis.call('HSET', ACCOUNTS, 'turn:' .. queue, turn)
  end
end

-- A worker of an earlier release ends executions without taking their counts back.
local function forgetAccountsIfIdle()
  if redis.call('EXISTS', P .. 'deadlines') == 0 then redis.call('DEL', ACCOUNTS) end
end
`;

export const ROOM = `
-- Redis's count includes the arguments of this call, so what they carry needs no further room.
local function roomBelow(share)
  local memory = redis.pcall('INFO', 'memory')
  if type(memory) ~= 'string' then return math.huge end
  local used, most = tonumber(memory:match('used_memory:(%d+)')), tonumber(memory:match('maxmemory:(%d+)'))
  if not used or not most or most == 0 then return math.huge end
  return most * share - used - account('reserved')
end
local function hasRoomForWork(reserve) return roomBelow(${FULL_AT.work}) >= tonumber(reserve) end
local function roomForEvents() return roomBelow(${FULL_AT.events}) end
local function roomForOutput() return roomBelow(${FULL_AT.output}) end

local function reserveRoom(id, bytes)
  redis.call('HSET', record(id), 'reserved', bytes)
  charge('reserved', bytes)
end

local function releaseRoom(id)
  local bytes = field(id, 'reserved')
  if bytes and redis.call('HDEL', record(id), 'reserved') == 1 then charge('reserved', -bytes) end
end
`;

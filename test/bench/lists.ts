// Measures pages of the lists with 10,000 records, and with a million. The records are copies of one real execution.
import { KeyChanges } from '../../src/core/store/key-changes.js';
import { redisKeys } from '../../src/core/store/keyspace.js';
import { Client } from '../support/client.js';
import { ApiDeployment, until } from '../support/deployment.js';
import { median, printRatio, printTimes } from './figures.js';

const KEY_COUNT = 100;
const COPIES_PER_CALL = 5000;
const TURNS = 30;

/** Each copy is a microsecond older than the one before, and the keys take turns. */
const COPY_RECORDS = `
local fields = redis.call('HGETALL', KEYS[1])
local owners = cjson.decode(ARGV[1])
for number = tonumber(ARGV[2]), ARGV[3] - 1 do
  local id = string.format('ex_%024x', number)
  local owner = owners[number % #owners + 1]
  local score = string.format('%.0f', ARGV[4] - number)
  redis.call('HSET', '${redisKeys.execution('')}' .. id, unpack(fields))
  redis.call('ZADD', '${redisKeys.ownerExecutions("' .. owner .. '")}', score, id)
  redis.call('ZADD', '${redisKeys.ownerExecutionsByStatus("' .. owner .. '", 'cancelled')}', score, id)
end`;

async function measureLists() {
  const deployment = new ApiDeployment();
  try {
    const api = await deployment.start('api');
    const redis = deployment.redis();
    await redis.config('SET', 'maxmemory', '4gb');
    await redis.config('SET', 'appendonly', 'no');
    const changes = new KeyChanges(redis);
    const keys = [];
    for (let index = 0; index < KEY_COUNT; index++)
      keys.push(await changes.create({ name: `key${index}`, admin: index === 0 }));
    const admin = new Client(api.url, keys[0].key);
    await until('the api', async () => (await admin.fetch('/v1/executions')).ok);
    const { id } = await admin.cancel((await admin.submit({ language: 'bash', code: ':', metadata: { run: '1' } })).id);

    const startMicros = Date.now() * 1000;
    const owners = JSON.stringify(keys.map((key) => key.id));
    const pathsFor = (count: number) => ({
      own: '/v1/executions',
      'all keys': '/v1/admin/executions',
      'by status': '/v1/admin/executions?status=cancelled',
      'far back': `/v1/admin/executions?cursor=${startMicros - count + 100}`,
      'no match': '/v1/admin/executions?metadata.run=2',
    });
    const timesWith = async (from: number, count: number) => {
      for (let first = from; first < count; first += COPIES_PER_CALL) {
        await redis.eval(COPY_RECORDS, 1, redisKeys.execution(id), owners, first, first + COPIES_PER_CALL, startMicros);
      }
      const times: Record<string, number[]> = {};
      for (let turn = 0; turn < TURNS; turn++) {
        for (const [name, path] of Object.entries(pathsFor(count))) {
          const startedAt = performance.now();
          const { executions } = await admin.json(path);
          if (executions.length !== (name === 'no match' ? 0 : 50))
            throw new Error(`${path} gave ${executions.length}.`);
          times[name] = [...(times[name] ?? []), performance.now() - startedAt];
        }
      }
      printTimes(`A page of executions, with ${count.toLocaleString('en')} records of ${KEY_COUNT} keys`, times);
      return times;
    };
    const few = await timesWith(0, 10_000);
    const many = await timesWith(10_000, 1_000_000);
    for (const name of Object.keys(few))
      printRatio(`${name}, a million / 10,000`, median(many[name]) / median(few[name]));
  } finally {
    await deployment.close();
  }
}

export const LIST_SECTIONS: Record<string, () => Promise<void>> = { lists: measureLists };

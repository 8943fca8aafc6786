import { describe, expect, it } from 'vitest';
import { deployApi, until } from '../support/deployment.js';
import { startSentinelRedis } from '../support/sentinel.js';
import { kill } from '../support/servers.js';
import { HELLO } from './rig.js';

describe.each([
  ['Redis', 'redis-server'],
  ['Valkey', process.env.TEST_VALKEY],
])('%s behind a sentinel', (_name, program) => {
  async function setUp() {
    if (!program) throw new Error('These tests need valkey-server, or micromamba to fetch it. Run them with: npm test');
    const servers = await startSentinelRedis({ program });
    const deployment = deployApi({
      env: {
        REDIS_URL: `redis://:${encodeURIComponent(servers.password)}@${servers.name}/2`,
        FUMEHOOD_REDIS_SENTINELS: servers.sentinels.join(', '),
        FUMEHOOD_REDIS_SENTINEL_PASSWORD: servers.sentinelPassword,
      },
    });
    const client = deployment.client(await deployment.start('api'));
    await until('the default key', async () => (await client.fetch('/v1/executions')).ok);
    const { id } = await client.submit(HELLO);
    await servers.replica.redis.select(2);
    const isOnReplica = async (execution: string) =>
      (await servers.replica.redis.exists(`fumehood:execution:${execution}`)) === 1;
    await until('the replica to have it', () => isOnReplica(id));
    return { ...servers, deployment, client, id, isOnReplica };
  }

  it('leaves a former primary that is still up, and hears messages on the new one', async () => {
    const { client, id, failOver, isOnReplica, replica } = await setUp();
    await failOver();
    await until('a subscription', async () => (await replica.redis.pubsub('CHANNELS', 'fumehood:ended')).length > 0);
    await until('a connection', async () => (await client.fetch('/v1/executions')).ok);
    expect(await isOnReplica((await client.submit(HELLO)).id)).toBe(true);
    expect(await client.cancel(id)).toMatchObject({ status: 'cancelled' });
  });

  it('says that Redis is away while the primary is dead, and carries on with the new one', async () => {
    const { client, deployment, id, primary } = await setUp();
    await kill(primary.child);
    expect((await client.refusal(HELLO, 503)).code).toBe('store_unavailable');
    await until('the failover', async () => (await client.fetch(`/v1/executions/${id}`)).ok);
    expect((await deployment.cli(['keys', 'list'])).stdout).toContain('default');
    const wrongName = await deployment.cli(['doctor'], {
      REDIS_URL: 'redis://other',
      DOCKER_HOST: `unix://${deployment.dir}/none`,
    });
    expect(wrongName.stdout).toMatch(/FAIL +redis +All sentinels are unreachable/);
  });
});

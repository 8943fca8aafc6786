// `fumehood backup` and `restore`, from a running deployment into a new one.
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { Sandbox, Volume } from 'e2b';
import { expect, it } from 'vitest';
import { Client } from '../../support/client.js';
import { deployBash } from '../../support/deployment.js';
import { connectionTo, stdoutOf } from '../../support/e2b.js';
import { fleetConfig, startFleet } from '../../support/fleet.js';
import { useBothKindsOfStorage } from '../../support/storage.js';

const [[, openFolder], [, openS3]] = useBothKindsOfStorage();

it.each([
  ['a folder to S3', openFolder, openS3],
  ['S3 to a folder', openS3, openFolder],
])('carries keys, results, sandboxes, snapshots and volumes from %s', async (_way, openSource, openTarget) => {
  const fleet = await startFleet({ storage: await openSource(), workerCount: 1 });
  const { apiKey } = await fleet.otherKey();
  const leaked = await fleet.otherKey('leaked');
  const own = { ...fleet.connection, apiKey };
  const result = await new Client(fleet.api.url, apiKey).run({ language: 'bash', code: 'seq 10000' });
  const volume = await Volume.create('v', own);
  const [running, paused] = await Promise.all([
    fleet.create({ ...own, envs: { A: 'kept' }, volumeMounts: { '/mnt/data': volume } }),
    fleet.create(own),
  ]);
  const sum = await stdoutOf(paused, 'head -c 9M /dev/urandom >file; sha256sum file');
  await paused.createSnapshot({ name: 'named' });
  await paused.pause();
  await running.commands.run('echo own >file; echo mounted >/mnt/data/file');
  const file = join(fleet.deployment.dir, 'backup.tar');
  expect(await fleet.deployment.cli(['backup', file])).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/^Backed up \d+ keys/m),
  });
  expect(statSync(file).mode & 0o777).toBe(0o600);
  await running.files.write('file', 'later');

  const storage = await openTarget();
  const target = deployBash({ config: fleetConfig(), env: storage.env });
  const bytes = readFileSync(file);
  const flippedAt = (offset: number) => {
    const copy = Buffer.from(bytes);
    copy[offset] ^= 1;
    return copy;
  };
  for (const bad of [
    flippedAt(5_000_000),
    flippedAt(bytes.indexOf('redis.jsonl') + 600),
    bytes.subarray(0, 5_000_000),
    gzipSync(bytes),
    Buffer.alloc(0),
  ]) {
    writeFileSync(`${file}.bad`, bad);
    expect(await target.cli(['restore', `${file}.bad`])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('not a whole backup'),
    });
    expect(await storage.keys('packs/')).toEqual([]);
  }
  expect((await target.cli(['restore', `${file}.absent`])).stderr).toContain('cannot be read (ENOENT)');
  expect(await target.cli(['restore', file])).toMatchObject({ code: 0, stderr: expect.stringMatching(/^Restored/m) });
  expect((await target.cli(['restore', file])).stderr).toContain('add --replace');
  // A second restore mends an object that was damaged meanwhile, and does not bring back a key that was revoked.
  const [pack] = await storage.keys('packs/');
  await storage.storage.put(pack, Buffer.from('damaged'));
  await target.cli(['keys', 'revoke', 'leaked']);
  expect((await target.cli(['restore', '--replace', file])).stderr).toContain('Run this command again');
  expect(await target.cli(['restore', '--replace', file])).toMatchObject({ code: 0 });

  const { service } = await target.serve();
  const connection = { ...connectionTo(target, service), apiKey };
  const connect = ({ sandboxId }: Sandbox) => Sandbox.connect(sandboxId, connection);
  expect((await new Client(service.url, leaked.apiKey).fetch('/v1/executions')).status).toBe(401);
  expect(await new Client(service.url, apiKey).get(result.id)).toEqual(result);
  expect(await stdoutOf(await connect(running), 'echo $A; cat file /mnt/data/file')).toBe('kept\nown\nmounted\n');
  for (const sandbox of [await connect(paused), await Sandbox.create('named', connection)]) {
    expect(await stdoutOf(sandbox, 'sha256sum file')).toBe(sum);
  }
  if (openTarget === openFolder)
    expect((await target.cli(['restore', '--replace', file])).stderr).toContain('Stop them all first');
});

import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { generatedFiles } from '../../scripts/deploy-files/generated-files.js';
import { VERSION } from '../../src/core/system/package-files.js';
import { HOST_UIDS } from '../../src/worker/engines/allowances.js';
import { allowancesOfRoot } from '../../src/worker/engines/bubblewrap/host-user.js';
import { ROOT_HOST_UID, UID } from '../../src/worker/engines/hardening.js';

const read = (path: string) => readFileSync(path, 'utf8');

it.each(Object.entries(generatedFiles()))('%s is what `npm run deploy-files` writes', (path, text) => {
  expect(read(path)).toBe(text);
});

it("has a chart of the package's version", () => {
  expect(parse(read('deploy/helm/fumehood/Chart.yaml'))).toMatchObject({ version: VERSION, appVersion: VERSION });
});

it('maps into the worker image the ids that containers get, and allows no others', () => {
  const ranges = [`${ROOT_HOST_UID}:1`, `${UID}:1`, `${HOST_UIDS.first}:${HOST_UIDS.count}`];
  const mappings = ranges.map((range) => `${range.split(':')[0]}:${range}`);
  expect(read('deploy/worker/fumehood.sh')).toContain(`CONTAINER_UIDS=(${mappings.join(' ')})`);
  expect(read('deploy/worker/Dockerfile')).toContain(`' ${ranges.join(' ')} >/etc/subuid`);
});

it.each([
  ['         0          0 4294967295\n', 'own user'],
  [`0 65528 1\n${HOST_UIDS.first} ${HOST_UIDS.first} ${HOST_UIDS.count}\n`, 'own user and share'],
  ['0 100000 65536\n', 'own share'],
])('gives the containers of a root with the users %j: %s', (uidMap, allowances) => {
  expect(allowancesOfRoot(uidMap)).toBe(allowances);
});

// Compares the chart, called through its Service, with an api and a worker of the same engine on the cluster's host.
// Usage: npm run bench -- pod

import { setTimeout as sleep } from 'node:timers/promises';
import type { Execution } from '../../src/core/contract/execution.js';
import { Release } from '../support/kubernetes.js';
import { BUBBLEWRAP, WARM_UP_EXECUTIONS } from './bubblewrap.js';
import { printRatio, timed } from './figures.js';
import { HELLO_REQUEST } from './hello.js';
import { HttpCaller } from './http-caller.js';
import { CALLERS, rateOf, ratesByTurns } from './rates.js';
import { BenchTarget } from './target.js';

const EXECUTIONS = 1500;
/** Each side removes its containers and refills its pool within this, so neither does that in the other's time. */
const SETTLE_MS = 1000;

function helloFrom(caller: HttpCaller) {
  return () => timed(async () => ((await caller.post('/v1/executions', HELLO_REQUEST)) as Execution).stdout ?? '');
}

const release = await new Release().prepare();
try {
  await release.install({ api: { replicas: 1 }, settings: { FUMEHOOD_PREBUILD_TEMPLATES: 'none' } });
  await BenchTarget.with({ ...BUBBLEWRAP, separateProcesses: true }, async (host) => {
    const inPod = helloFrom(new HttpCaller(release.url, release.key));
    const onHost = helloFrom(host.caller);
    for (const hello of [inPod, onHost]) await rateOf(WARM_UP_EXECUTIONS, hello);
    const rates = await ratesByTurns(`Python hellos from ${CALLERS} callers`, host, 5, {
      pod: () => sleep(SETTLE_MS).then(() => rateOf(EXECUTIONS, inPod)),
      host: () => sleep(SETTLE_MS).then(() => rateOf(EXECUTIONS, onHost)),
    });
    printRatio('rate in a pod / rate on the host', rates.pod / rates.host, { min: 0.85 });
  });
} finally {
  await release.close();
}

// Measures large artifacts and many readers, with the api and the worker in processes of their own.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { MB } from '../../src/core/contract/disk.js';
import type { Service } from '../support/deployment.js';
import { checkedMs, median, printRatio, printTimes, sampleDuring, timed } from './figures.js';
import { BenchTarget } from './target.js';

const ROUNDS = 5;
const OPTIONS = { separateProcesses: true, only: ['bash'], config: 'limits: { max: { artifactBytes: 134217728 } }' };

/** Counts the bytes of a reply and keeps none, so that this process stays quick to answer. */
async function download({ api, connection }: BenchTarget, path: string, body?: object) {
  const headers = { 'x-api-key': connection.apiKey };
  const request = http.request(api.url + path, { method: body ? 'POST' : 'GET', headers });
  const [response] = await once(request.end(body && JSON.stringify(body)), 'response');
  let bytes = 0;
  for await (const chunk of response) bytes += chunk.length;
  return { bytes, location: response.headers.location };
}

async function moveArtifact(target: BenchTarget, mb: number) {
  const limits = { artifactBytes: 128 * MB, memoryMb: 512, diskMb: 128 };
  const code = `head -c ${mb}000000 /dev/urandom > blob`;
  const body = { language: 'bash', code, artifacts: ['blob'], limits, retentionMs: 5000 };
  const { bytes } = await download(target, '/v1/executions', body);
  if (bytes < (mb * 4e6) / 3) throw new Error(`The reply has only ${bytes} bytes.`);
}

/** Returns each service's peak resident memory, in MiB. */
export async function peaksDuring(services: Service[], work: Promise<unknown>) {
  const peaks = services.map(() => 0);
  await sampleDuring(work, 10, () => {
    for (const [index, { child }] of services.entries()) {
      const kib = Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))?.[1]);
      peaks[index] = Math.max(peaks[index], kib / 1024);
    }
  });
  return peaks;
}

async function repeat(count: number, work: () => Promise<unknown>) {
  for (let round = 0; round < count; round++) await work();
}

async function measurePeakMemory(target: BenchTarget) {
  const services = [target.api, target.worker];
  console.log('\nPeak memory while artifacts move');
  const peaks: Record<number, number[]> = {};
  for (const mb of [3, 30, 120]) {
    peaks[mb] = await peaksDuring(
      services,
      repeat(ROUNDS, () => moveArtifact(target, mb)),
    );
    console.log(`  ${mb} MB: api ${peaks[mb][0].toFixed(0)} MiB, worker ${peaks[mb][1].toFixed(0)} MiB`);
  }
  for (const [index, name] of ['api', 'worker'].entries()) {
    printRatio(`${name}: 120 MB / 30 MB`, peaks[120][index] / peaks[30][index], { max: 1.2 });
  }
}

async function measureSmallCalls(target: BenchTarget) {
  const call = async () => String((await download(target, '/v1/executions?limit=1&status=failed')).bytes > 0);
  const timesDuring = async (work: Promise<unknown>) => {
    const times: number[] = [];
    await sampleDuring(work, 5, async () => times.push(checkedMs(await timed(call), 'true')));
    return times;
  };
  const alone = await timesDuring(sleep(3000));
  const beside = await timesDuring(repeat(ROUNDS, () => moveArtifact(target, 30)));
  printTimes('A small call to the api and Redis, alone and beside 30 MB artifacts', { alone, beside });
  printRatio('beside / alone', median(beside) / median(alone));
}

async function measureArtifacts(target: BenchTarget) {
  await measurePeakMemory(target);
  await measureSmallCalls(target);
}

async function measureListeners(target: BenchTarget) {
  const flood = { language: 'bash', code: 'yes | head -c 4000000', limits: { outputBytes: 4 * MB } };
  const { location } = await download(target, '/v1/executions', flood);
  const listen = (count: number) =>
    peaksDuring([target.api], Promise.all(Array.from({ length: count }, () => download(target, `${location}/events`))));
  const [one] = await listen(1);
  const [hundred] = await listen(100);
  console.log(`\nThe api's peak memory for the events of a 4 MB result`);
  printRatio(`100 listeners (${hundred.toFixed(0)} MiB) / one (${one.toFixed(0)} MiB)`, hundred / one);
}

export const STORAGE_SECTIONS = {
  artifacts: () => BenchTarget.with(OPTIONS, measureArtifacts),
  listeners: () => BenchTarget.with(OPTIONS, measureListeners),
};

// Measures a microVM's start from its boot state against a boot, and the memory of idle VMs that share that state.
// Usage: npm run bench -- microvm
import { randomBytes } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createGzip } from 'node:zlib';
import { type BootedContainer, bootContainer } from '../../src/worker/engines/boot.js';
import { VmLauncher } from '../../src/worker/engines/microvm/launcher.js';
import { outputOf } from '../e2e/engines/containers.js';
import { builtImages } from '../support/deployment.js';
import { openMicroVmEngine, qemuPidOf } from '../support/engines.js';
import { median, printRatio, printTimes } from './figures.js';

const ROUNDS = 9;
const IDLE_VMS = 10;

const { microvm, templates } = builtImages();
const spec = { image: templates.python.digest, memoryMb: 256, cpus: 1, pids: 64, diskMb: 64 };
const options = await openMicroVmEngine(randomBytes(8).toString('hex')).launcherOptionsFor(microvm.digest);
const launcher = new VmLauncher(options);
const start = () => bootContainer(launcher.asLauncher(), spec);
const folder = mkdtempSync(join(tmpdir(), 'fumehood-bench-'));

async function checkAndDestroy({ container, guest }: BootedContainer) {
  const output = await outputOf(guest, 'echo', 'hello').finally(() => container.destroy());
  if (output !== 'hello\n') throw new Error(`A VM printed ${JSON.stringify(output)}.`);
}

function memoryMbOf({ container }: BootedContainer, ...fields: string[]) {
  const text = readFileSync(`/proc/${qemuPidOf(container.id)}/smaps_rollup`, 'utf8');
  return fields.reduce((sum, name) => sum + Number(new RegExp(`^${name}: +(\\d+)`, 'm').exec(text)?.[1]) / 1024, 0);
}

await checkAndDestroy(await start());
const times = { boot: [] as number[], 'saved state': [] as number[] };
for (let round = 0; round < ROUNDS; round++) {
  const bootedAt = performance.now();
  const vm = await launcher.boot(await launcher.planFor(spec), join(folder, 'memory'));
  times.boot.push(performance.now() - bootedAt);
  await vm.destroy();
  rmSync(join(folder, 'memory'));

  const startedAt = performance.now();
  const started = await start();
  times['saved state'].push(performance.now() - startedAt);
  await checkAndDestroy(started);
}
rmSync(folder, { recursive: true });
printTimes(`A VM of ${spec.memoryMb} MiB under ${options.host.accelerator}, until its guest answers`, times);
printRatio('saved state / boot', median(times['saved state']) / median(times.boot), { max: 0.2 });

const idle: BootedContainer[] = [];
for (let count = 0; count < IDLE_VMS; count++) idle.push(await start());
await sleep(5000);
const medianMb = (...fields: string[]) => median(idle.map((vm) => memoryMbOf(vm, ...fields))).toFixed(1);
console.log(`\nThe memory of each of ${IDLE_VMS} idle VMs from one boot state, with QEMU's`);
console.log(
  `  its own ${medianMb('Private_Clean', 'Private_Dirty')} MiB, with its part of what is shared ${medianMb('Pss')} MiB`,
);
let stateBytes = 0;
await idle[0].container.vm?.saveMemory(async (state) => {
  for await (const chunk of state.pipe(createGzip({ level: 1 }))) stateBytes += chunk.length;
});
console.log(`  saved and compressed ${(stateBytes / 2 ** 20).toFixed(1)} MiB`);
for (const vm of idle) await checkAndDestroy(vm);

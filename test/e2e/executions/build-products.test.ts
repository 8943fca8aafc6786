// A build's products must reach the program unchanged, and be restored for each case. A script acts as the compiler.
import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { BUILD_DIR } from '../../../src/core/languages/language.js';
import type { ExecutionPlan } from '../../../src/core/planning/plan.js';
import { bootContainer } from '../../../src/worker/engines/boot.js';
import type { Launcher } from '../../../src/worker/engines/engine.js';
import { findProvedLauncher } from '../../../src/worker/engines/proof/proof.js';
import type { AcquiredContainer } from '../../../src/worker/executions/acquired-container.js';
import { runBuild } from '../../../src/worker/executions/build.js';
import { placeFiles, prefixPaths } from '../../../src/worker/files/place-files.js';
import { rememberFiles } from '../../../src/worker/files/reset-files.js';
import { builtImages } from '../../support/deployment.js';
import { engine as view } from '../../support/engines.js';
import { outputOf, SMALL } from '../engines/containers.js';

const PLAN = { template: { languages: [], env: {}, files: [] }, files: [], limits: SMALL } as unknown as ExecutionPlan;
const LIST = 'find . -mindepth 1 -printf "%p %y %m %l\\n" | LC_ALL=C sort | cat -v';

const engine = view.open(randomBytes(8).toString('hex'));
let launcher: Launcher;

beforeAll(async () => {
  launcher = await findProvedLauncher(engine, builtImages().guest.digest, process.env.FUMEHOOD_RUNTIME);
});
afterAll(() => engine.close());

async function acquireContainer(): Promise<AcquiredContainer> {
  const { container, guest } = await bootContainer(launcher, { image: builtImages().templates.bash.digest, ...SMALL });
  onTestFinished(() => container.destroy());
  return { guest, warm: false, diagnose: container.diagnose };
}

/** Builds in one container, and places the products in another, as an execution does. */
async function buildAndPlace(script: string) {
  const [builder, { guest }] = await Promise.all([acquireContainer(), acquireContainer()]);
  const argv = ['bash', '-ec', `cd ${BUILD_DIR}; ${script}; ${LIST}`];
  const budget = { ...SMALL, timeoutMs: 60_000 };
  const { report, products } = await runBuild(builder, PLAN, argv, budget, new AbortController().signal);
  const files = prefixPaths(BUILD_DIR, products ?? []);
  await placeFiles(guest, files);
  const bash = (line: string): Promise<string> => outputOf(guest, 'bash', '-c', `cd ${BUILD_DIR}; ${line}`);
  return { left: report.stdout.bytes.toString(), bash, restore: await rememberFiles(guest, files) };
}

it('carries links and empty folders, follows no link, and restores them for the next case', async () => {
  const { left, bash, restore } = await buildAndPlace(`
    mkdir -p lib empty deep/er/empty; mkdir -m 700 private; echo 1 >lib/a.so.1; echo 2 >private/key
    ln -s a.so.1 lib/a.so; ln -s lib folder; ln -s /etc outside; ln -s nowhere dangling; ln -s loop loop`);
  expect(left).toContain('./lib/a.so l 777 a.so.1\n');
  expect(await bash(LIST)).toBe(left);
  expect(await bash('cat folder/a.so')).toBe('1\n');

  for (const change of [
    'rm lib/a.so; rmdir empty',
    'ln -sfn b.so.1 lib/a.so',
    'rm folder; mkdir folder; touch folder/x empty/x',
    'rmdir empty; ln -s lib empty; rm -r lib; ln -s /home/user lib',
    'chmod 755 private',
    `rm -r ${BUILD_DIR}`,
  ]) {
    expect(await bash(change)).toBe('');
    await restore();
    expect(await bash(LIST), change).toBe(left);
  }
});

it('carries names and link targets that are not UTF-8', async () => {
  const { left, bash, restore } = await buildAndPlace(
    `mkdir $'\\xff' é; echo 1 >$'\\xff/\\xfe'; ln -s $'\\xff/\\xfe' link`,
  );
  expect(await bash(`${LIST}; cat link; rm -r ./*`)).toBe(`${left}1\n`);
  await restore();
  expect(await bash(LIST)).toBe(left);
});

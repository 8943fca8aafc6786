// When a worker builds a language's image, and when it gives up on one. Redis and the builds are stand-ins.
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, it, onTestFinished, vi } from 'vitest';
import { FleetSnapshot } from '../../../src/api/fleet.js';
import { explainQueueTimeout } from '../../../src/api/templates/explain-queue-timeout.js';
import { DEFAULT_CONFIG } from '../../../src/core/config/config.js';
import { createLog } from '../../../src/core/telemetry/log.js';
import { BackgroundBuilds } from '../../../src/worker/images/background-builds.js';
import { summarizeBuildFailure } from '../../../src/worker/images/build-failure.js';
import { FirstUseBuilds } from '../../../src/worker/images/first-use.js';
import { PROOF_UNDER_WAY } from '../../../src/worker/inventory.js';
import { SEEDED } from '../../support/property.js';
import { temporaryFolder } from '../../support/servers.js';

const RUBY = { template: 'ruby', runtime: undefined };

function setUp({ waiting = [], installImages = true } = {}) {
  const fetchOrBuild = vi.fn((_template) => new Promise(() => {}));
  const inventory = { installed: new Map(), faults: {} };
  const others = [];
  const common = { config: () => DEFAULT_CONFIG, installImages, isFetchable: () => false };
  const backgroundBuilds = new BackgroundBuilds(
    { ...common, supplier: { fetchOrBuild }, log: createLog('silent'), onStep: () => {} },
    new AbortController().signal,
  );
  const firstUse = new FirstUseBuilds({
    ...common,
    id: 'this',
    backgroundBuilds,
    dataDir: temporaryFolder(),
    readiness: () => ({ launcher: {}, inventory }),
    registry: { list: async () => others },
    redis: {
      hmget: async (_key, ...fields) => fields.map((field) => (waiting.includes(field.split('.')[1]) ? '1' : null)),
    },
  });
  return {
    firstUse,
    fetchOrBuild,
    inventory,
    others,
    review: () => firstUse.review().then(() => nextTurn()),
    built: () => fetchOrBuild.mock.calls.map(([{ name }]) => name),
    buildable: () => firstUse.buildable.map(({ template }) => template),
  };
}

it("offers to build the languages' templates, and builds only those that are waited for", async () => {
  const { review, built, buildable } = setUp({ waiting: ['go', 'python-data'] });
  await review();
  await review();
  expect(built()).toEqual(['go']);
  expect(buildable()).toEqual(expect.arrayContaining(['gcc', 'go', 'rust', 'java', 'ruby', 'sql']));
  expect(buildable().filter((name) => ['python', 'python-data', 'base'].includes(name))).toEqual([]);
});

it('builds nothing if installing images is turned off', async () => {
  const { review, built, buildable } = setUp({ waiting: ['ruby'], installImages: false });
  await review();
  expect([built(), buildable()]).toEqual([[], []]);
});

it('builds two images at a time', async () => {
  const { review, built, firstUse } = setUp({ waiting: ['ruby', 'php', 'perl'] });
  await review();
  expect(built()).toEqual(['ruby', 'php']);
  expect(firstUse.buildable).toContainEqual({
    template: 'perl',
    progress: 'Waiting for the builds of other languages',
  });
});

it('gives up on waiting executions only when no other worker can get the image either', async () => {
  const { review, fetchOrBuild, firstUse, others, buildable } = setUp({ waiting: ['ruby'] });
  fetchOrBuild.mockRejectedValue(new Error('No space left.'));
  others.push({ id: 'other', offers: [], buildable: [{ template: 'ruby' }] });
  await review();
  await review();
  expect(buildable()).not.toContain('ruby');
  expect([firstUse.hopelessQueues, firstUse.whyHopeless(RUBY)]).toEqual([[], undefined]);

  others[0].buildable = [];
  await review();
  expect(firstUse.hopelessQueues).toEqual([RUBY]);
  expect(firstUse.whyHopeless(RUBY)).toMatch(/could not be built\. No space left\..*images build ruby/);
});

it('tries a failed build again only when nothing has waited for it for five minutes', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const waiting = ['ruby'];
  const { review, fetchOrBuild, buildable } = setUp({ waiting });
  fetchOrBuild.mockRejectedValue(new Error('No space left.'));
  for (let round = 0; round < 3; round++) {
    await review();
    vi.advanceTimersByTime(4 * 60_000);
  }
  expect([fetchOrBuild.mock.calls.length, buildable().includes('ruby')]).toEqual([1, false]);
  vi.advanceTimersByTime(2 * 60_000);
  expect(buildable()).toContain('ruby');
});

it('gives up on an image that fails its trial, but not on one whose proof is under way', async () => {
  const { review, firstUse, inventory } = setUp();
  inventory.faults = { ruby: 'Its image cannot run ruby.', php: `Its runtime is not proved. ${PROOF_UNDER_WAY}` };
  await review();
  expect(firstUse.hopelessQueues).toEqual([RUBY]);
});

it('tells a caller whose time in the queue ran out that the image is being built, if it is', async () => {
  const buildable = [{ template: 'ruby', progress: 'Building the ruby image' }, { template: 'php' }];
  const fleet = { current: async () => new FleetSnapshot([{ whyNotReady: null, offers: [], buildable }]) };
  const messageFor = async (template: string, code: string) =>
    (await explainQueueTimeout({ template, error: { code, message: 'As stored.' } }, fleet)).error.message;
  expect(await messageFor('ruby', 'queue_timeout')).toMatch(/"ruby" is being built.* Building the ruby image\. /);
  expect(await messageFor('php', 'queue_timeout')).toBe('As stored.');
  expect(await messageFor('ruby', 'worker_lost')).toBe('As stored.');
});

it("tells a caller a failed step's last line, without its script or a URL's password", () => {
  const message = [
    "Docker could not build x: The command 'sh -ec first",
    "second' returned a non-zero code: 100",
    '   ---> Running in 51e38755b898',
    '  E: Failed to fetch http://me:secret@mirror.test/a.deb',
    '  Removing intermediate container 51e38755b898',
  ].join('\n');
  expect(summarizeBuildFailure(message)).toBe(
    'A step exited with code 100, after it printed "E: Failed to fetch http://mirror.test/a.deb".',
  );
});

it('sums up any failure in one short line', () => {
  const piece = fc.oneof(fc.string({ unit: 'binary', size: 'medium' }), fc.constant(' returned a non-zero code: 1'));
  fc.assert(
    fc.property(fc.array(piece), (lines) => {
      expect(summarizeBuildFailure(lines.join('\n'))).toMatch(/^[^\n]{0,2000}$/);
    }),
    SEEDED,
  );
});

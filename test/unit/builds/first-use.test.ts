// When a worker builds a language's image, and when it gives up on one. Redis and the builds are stand-ins.
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, it, onTestFinished, vi } from 'vitest';
import { FleetSnapshot } from '../../../src/api/fleet.js';
import { explainQueueTimeout } from '../../../src/api/templates/explain-queue-timeout.js';
import { DEFAULT_CONFIG, parseConfig } from '../../../src/core/config/config.js';
import { createLog } from '../../../src/core/telemetry/log.js';
import { BackgroundBuilds } from '../../../src/worker/images/background-builds.js';
import { summarizeBuildFailure } from '../../../src/worker/images/build-failure.js';
import { FirstUseBuilds } from '../../../src/worker/images/first-use.js';
import { SEEDED } from '../../support/property.js';
import { temporaryFolder } from '../../support/servers.js';

const RUBY = { template: 'ruby', runtime: undefined };

function setUp({ waiting = [], installImages = true, freeGb = 100, config = () => DEFAULT_CONFIG } = {}) {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const fetchOrBuild = vi.fn((_template) => new Promise(() => {}));
  const inventory = { installed: new Map(), faults: {} };
  const others = [];
  const common = { config, installImages, isFetchable: () => false, freeBytes: async () => freeGb * 2 ** 30 };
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

  // The other worker may only be restarting.
  others.pop();
  await review();
  expect(firstUse.hopelessQueues).toEqual([]);
  vi.advanceTimersByTime(90_000);
  await review();
  expect(firstUse.hopelessQueues).toEqual([RUBY]);
  expect(firstUse.whyHopeless(RUBY)).toMatch(/could not be built\. No space left\..*images build ruby/);
});

it('tries a failed build again only when nothing has waited for it for five minutes', async () => {
  const waiting = ['ruby'];
  const { review, fetchOrBuild, buildable } = setUp({ waiting });
  fetchOrBuild.mockRejectedValue(new Error('No space left.'));
  for (let round = 0; round < 3; round++) {
    await review();
    vi.advanceTimersByTime(4 * 60_000);
  }
  expect([fetchOrBuild.mock.calls.length, buildable().includes('ruby')]).toEqual([2, false]);
  vi.advanceTimersByTime(2 * 60_000);
  expect(buildable()).toContain('ruby');
});

it('gives a build a second try', async () => {
  const { review, fetchOrBuild, firstUse } = setUp({ waiting: ['ruby'] });
  fetchOrBuild.mockRejectedValueOnce(new Error('The mirror hung up.'));
  await review();
  await review();
  expect([fetchOrBuild.mock.calls.length, firstUse.faults]).toEqual([2, {}]);
});

it('tries a failed build again as soon as its recipe is corrected', async () => {
  const withPackage = (name) => parseConfig(`templates: { ruby: { from: ruby, apt: [${name}] } }`, '/f.yaml');
  let config = withPackage('ruby-typo');
  const { review, fetchOrBuild, buildable } = setUp({ waiting: ['ruby'], config: () => config });
  fetchOrBuild.mockRejectedValue(new Error('No such package.'));
  await review();
  expect(buildable()).not.toContain('ruby');
  config = withPackage('ruby-nokogiri');
  expect(buildable()).toContain('ruby');
});

it('builds nothing on a disk that is nearly full, and says so', async () => {
  const { review, built, firstUse } = setUp({ waiting: ['ruby'], freeGb: 7 });
  await review();
  await review();
  expect([built(), firstUse.whyHopeless(RUBY)]).toEqual([[], expect.stringContaining('8192 MiB of its disk free')]);
});

it('gives up on an image that fails its trial only if the fault lasts', async () => {
  const { review, firstUse, inventory } = setUp();
  const hopelessAfter = async (ms, faults) => {
    vi.advanceTimersByTime(ms);
    inventory.faults = faults;
    await review();
    return firstUse.hopelessQueues;
  };
  const ruby = 'Its image cannot run ruby.';
  const php = 'Its image cannot run php.';
  expect(await hopelessAfter(0, { ruby, php })).toEqual([]);
  expect(await hopelessAfter(60_000, { ruby })).toEqual([]);
  expect(await hopelessAfter(30_000, { ruby, php })).toEqual([RUBY]);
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

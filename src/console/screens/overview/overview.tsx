// The last minutes at a glance: rate, latency, queue, verdicts and workers.
import type { VNode } from 'preact';
import type { Activity, ActivityPoint } from '../../../core/contract/admin/usage.js';
import { call, scopedPath } from '../../calls/call.js';
import { currentSession } from '../../calls/session.js';
import { useResource } from '../../calls/use-resource.js';
import { formatCount, formatMs, NO_VALUE, sumOf, toLabel } from '../../format.js';
import { here, Link, queryChoice, withQuery } from '../../navigation.js';
import { toneOf } from '../../parts/badge.js';
import type { Series } from '../../parts/chart.js';
import { Chart } from '../../parts/lazy.js';
import { Card, Page, Stat } from '../../parts/page.js';
import { Empty, Loaded, Notice } from '../../parts/states.js';
import { STATUSES, StatusBar, type StatusCounts, StatusList } from '../../parts/status-counts.js';
import { Workers } from './workers.js';

const WINDOWS = ['5', '15', '60'] as const;
const REFRESH_MS = 3000;
const MINUTE_MS = 60_000;

function countsOf(points: readonly ActivityPoint[]): StatusCounts {
  return Object.fromEntries(STATUSES.map((status) => [status, sumOf(points.map(({ counts }) => counts[status] ?? 0))]));
}

function Headline({ intervalMs, points }: Activity): VNode {
  const counts = countsOf(points);
  const total = sumOf(Object.values(counts));
  // The last interval is still under way, and would lower the rate.
  const lastMinute = points.slice(-1 - MINUTE_MS / intervalMs, -1);
  const rate = sumOf(Object.values(countsOf(lastMinute))) / (MINUTE_MS / 1000);
  const timed = points.findLast(({ p50Ms }) => p50Ms !== null);
  const sampled = points.findLast(({ readyWorkers }) => readyWorkers !== null);
  return (
    <>
      {sampled?.readyWorkers === 0 && (
        <Notice tone="amber">
          No worker is ready, so nothing can run. On a worker's machine, <code>fumehood doctor</code> says why.
        </Notice>
      )}
      <div class="stats">
        <Stat label="Executions" value={formatCount(total)} note={`${formatCount(rate)} a second now`} />
        <Stat
          label="Succeeded"
          value={total ? `${((100 * (counts.succeeded ?? 0)) / total).toFixed(1)}%` : NO_VALUE}
          note={`${formatCount(total - (counts.succeeded ?? 0))} did not`}
        />
        <Stat label="Latest median" value={formatMs(timed?.p50Ms)} note={`p95 ${formatMs(timed?.p95Ms)}`} />
        <Stat
          label="Queued"
          value={formatCount(sampled?.queued ?? 0)}
          note={`${formatCount(Math.max(0, ...points.map(({ queued }) => queued)))} at the peak`}
        />
        <Stat label="Ready workers" value={sampled?.readyWorkers ?? NO_VALUE} note="Shared by all keys" />
      </div>
    </>
  );
}

function Charts({ intervalMs, points: allPoints }: Activity): VNode {
  const points = allPoints.slice(0, -1);
  const times = points.map(({ at }) => Date.parse(at) / 1000);
  const counts = countsOf(allPoints);
  const rates = STATUSES.filter((status) => counts[status] || status === 'succeeded').map(
    (status): Series => ({
      label: toLabel(status),
      tone: toneOf(status),
      values: points.map((point) => ((point.counts[status] ?? 0) * 1000) / intervalMs),
    }),
  );
  const latencies: Series[] = [
    { label: 'p50', tone: 'teal', values: points.map(({ p50Ms }) => p50Ms) },
    { label: 'p95', tone: 'blue', values: points.map(({ p95Ms }) => p95Ms) },
    { label: 'p99', tone: 'purple', values: points.map(({ p99Ms }) => p99Ms) },
  ];
  const queue: Series = { label: 'Waiting', tone: 'amber', values: points.map(({ queued }) => queued) };
  const workers: Series = { label: 'Ready', tone: 'blue', values: points.map(({ readyWorkers }) => readyWorkers) };
  return (
    <div class="chart-grid">
      <div class="span-two">
        <Card title="Rate" aside={<span class="muted">Executions a second</span>}>
          <Chart label="Rate" times={times} series={rates} shape="bars" format={formatCount} />
        </Card>
      </div>
      <Card title="Verdicts">
        {sumOf(Object.values(counts)) > 0 ? (
          <div class="card-body stack">
            <StatusBar counts={counts} />
            <StatusList counts={counts} linkOf={(status) => withQuery('/executions', { status })} />
          </div>
        ) : (
          <Empty title="Nothing has run lately">
            Try some code in the <Link to="/playground">playground</Link>.
          </Empty>
        )}
      </Card>
      <Card title="Latency" aside={<span class="muted">From queue to result</span>}>
        <Chart label="Latency" times={times} series={latencies} shape="lines" format={formatMs} unit="whole" />
      </Card>
      <Card title="Queue">
        <Chart label="Queue" times={times} series={[queue]} shape="area" format={formatCount} unit="whole" />
      </Card>
      <Card title="Capacity" aside={<span class="muted">Workers</span>}>
        <Chart label="Capacity" times={times} series={[workers]} shape="steps" format={formatCount} unit="whole" />
      </Card>
    </div>
  );
}

export function OverviewScreen(): VNode {
  const { isAdmin, keyName } = currentSession();
  const minutes = queryChoice('minutes', WINDOWS) ?? '15';
  const activity = useResource(
    [minutes],
    (signal) => call<Activity>('GET', scopedPath('activity'), { query: { minutes }, signal }),
    { refreshMs: REFRESH_MS },
  );
  const windows = (
    <nav class="segments" aria-label="Period">
      {WINDOWS.map((each) => (
        <Link key={each} to={here({ minutes: each })} isCurrent={each === minutes}>
          {each} min
        </Link>
      ))}
    </nav>
  );
  return (
    <Page title="Overview" about={`Live activity of ${isAdmin ? 'all keys' : keyName}`} actions={windows}>
      <Loaded resource={activity}>
        {(data) => (
          <>
            <Headline {...data} />
            <Charts {...data} />
          </>
        )}
      </Loaded>
      {isAdmin && <Workers />}
    </Page>
  );
}

// What each key has used, by day.

import { Download } from 'lucide-preact';
import type { VNode } from 'preact';
import type { UsageRow } from '../../core/contract/admin/usage.js';
import { USAGE_RETENTION_DAYS } from '../../core/contract/shared-rules.js';
import { saveAs } from '../bytes.js';
import { callForText, collectPages, getPage, scopedPath } from '../calls/call.js';
import { currentSession } from '../calls/session.js';
import { useResource } from '../calls/use-resource.js';
import { formatBytes, formatCount, sumOf } from '../format.js';
import { here, queryChoice, queryValue, setFilters } from '../navigation.js';
import { Button } from '../parts/button.js';
import { DateFilter } from '../parts/date-filter.js';
import { chosenKey, Filters, KeyFilter } from '../parts/filters.js';
import { Chart } from '../parts/lazy.js';
import { Card, Page, Stat, Tabs } from '../parts/page.js';
import { Empty, Loaded, Notice } from '../parts/states.js';
import { usePageOf } from '../parts/stepper.js';
import { type Column, Table } from '../parts/table.js';

const DAY_MS = 86_400_000;
const DEFAULT_DAYS = 30;
const ROWS_PER_PAGE = 31;

const MEASURES = {
  executions: { label: 'Executions', format: formatCount },
  cpuSeconds: { label: 'CPU seconds', format: formatCount },
  sandboxMemoryGbHours: { label: 'Sandbox GiB-hours', format: formatCount },
  storedBytes: { label: 'Stored, at the peak', format: formatBytes },
  egressBytes: { label: 'Egress', format: formatBytes },
};
type Measure = keyof typeof MEASURES;
const MEASURE_NAMES = Object.keys(MEASURES) as Measure[];

function toDay(ms: number): string {
  return new Date(ms).toISOString().slice(0, 10);
}

function chosenDay(name: string): string | undefined {
  const text = queryValue(name) ?? '';
  return /^\d{4}-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text)) ? text : undefined;
}

function groupBy(rows: readonly UsageRow[], field: 'day' | 'keyId'): Map<string, UsageRow[]> {
  const groups = new Map<string, UsageRow[]>();
  for (const row of rows) {
    const group = groups.get(row[field]) ?? [];
    group.push(row);
    groups.set(row[field], group);
  }
  return groups;
}

/** Stored bytes are a level and not a flow, so their days are not added up. */
function totalOf(rows: readonly UsageRow[], measure: Measure): number {
  const days = [...groupBy(rows, 'day').values()].map((group) => sumOf(group.map((row) => row[measure])));
  return measure === 'storedBytes' ? Math.max(0, ...days) : sumOf(days);
}

interface Group {
  id: string;
  group: UsageRow[];
}

function Breakdown({ rows, by, measure }: { rows: UsageRow[]; by: 'day' | 'keyId'; measure: Measure }): VNode {
  const groups = [...groupBy(rows, by)].map(([id, group]) => ({ id, group, total: totalOf(group, measure) }));
  if (by === 'keyId') groups.sort((a, b) => b.total - a.total);
  const { shown, footer } = usePageOf(groups, ROWS_PER_PAGE);
  const columns: Column<Group>[] = [
    { header: by === 'day' ? 'Day' : 'Key', cell: ({ id, group }) => (by === 'day' ? id : group[0]?.keyName) },
    ...MEASURE_NAMES.map((name) => ({
      header: MEASURES[name].label,
      class: 'number',
      cell: ({ group }: Group) => MEASURES[name].format(totalOf(group, name)),
    })),
  ];
  const linkOf = by === 'keyId' ? ({ group }: Group) => here({ key: group[0]?.keyName }) : undefined;
  return (
    <Card title={by === 'day' ? 'By day' : 'By key'}>
      <Table columns={columns} rows={shown} keyOf={({ id }) => id} linkOf={linkOf} />
      {footer}
    </Card>
  );
}

function Report({ rows, since, until }: { rows: UsageRow[]; since: string; until: string }): VNode {
  const measure = queryChoice('measure', MEASURE_NAMES) ?? 'executions';
  const { label, format } = MEASURES[measure];
  const last = Math.min(Date.parse(until), Date.parse(toDay(Date.now())));
  const length = Math.min(USAGE_RETENTION_DAYS, Math.max(1, (last - Date.parse(since)) / DAY_MS + 1));
  const days = Array.from({ length }, (_, index) => last - (length - 1 - index) * DAY_MS);
  const byDay = groupBy(rows, 'day');
  return (
    <>
      <div class="stats">
        {MEASURE_NAMES.map((name) => (
          <Stat key={name} label={MEASURES[name].label} value={MEASURES[name].format(totalOf(rows, name))} />
        ))}
      </div>
      <div class="card">
        <Tabs
          parameter="measure"
          tabs={MEASURE_NAMES.map((name) => ({ name, label: MEASURES[name].label }))}
          current={measure}
        />
        <Chart
          label={`${label} by day`}
          times={days.map((ms) => ms / 1000)}
          series={[{ label, tone: 'teal', values: days.map((ms) => totalOf(byDay.get(toDay(ms)) ?? [], measure)) }]}
          shape="bars"
          format={format}
          unit={format === formatBytes ? 'bytes' : undefined}
          isDaily
        />
      </div>
      {currentSession().isAdmin && !chosenKey() && <Breakdown rows={rows} by="keyId" measure={measure} />}
      <Breakdown rows={rows} by="day" measure={measure} />
    </>
  );
}

export function UsageScreen(): VNode {
  const until = chosenDay('until') ?? toDay(Date.now());
  const since = chosenDay('since') ?? toDay(Date.parse(until) - (DEFAULT_DAYS - 1) * DAY_MS);
  const filters = { keyName: chosenKey(), since, until };
  const usage = useResource([filters], (signal) =>
    collectPages((cursor) =>
      getPage<UsageRow>(scopedPath('usage'), 'usage', { query: { ...filters, cursor }, signal }),
    ),
  );
  const download = async (): Promise<void> => {
    const { text } = await callForText('GET', scopedPath('usage'), { query: { ...filters, format: 'csv' } });
    saveAs(`usage-${since}-${until}.csv`, text);
  };
  const downloadButton = (
    <Button icon={Download} onClick={download}>
      Download CSV
    </Button>
  );
  return (
    <Page title="Usage" about="Days are in UTC" actions={downloadButton}>
      <Filters onRefresh={usage.reload}>
        <KeyFilter />
        <DateFilter label="From" type="date" value={since} onChange={(day) => setFilters({ since: day })} />
        <DateFilter label="To" type="date" value={until} onChange={(day) => setFilters({ until: day })} />
      </Filters>
      <Loaded resource={usage}>
        {({ items, nextCursor }) => (
          <>
            {nextCursor && (
              <Notice tone="amber">
                These figures leave out the days before {items.at(-1)?.day}. Choose a key or fewer days, or download the
                CSV, which has every row.
              </Notice>
            )}
            {items.length > 0 ? (
              <Report rows={items} since={since} until={until} />
            ) : (
              <div class="card">
                <Empty title="Nothing was used on these days">
                  Choose other days. Usage is kept for {USAGE_RETENTION_DAYS} days.
                </Empty>
              </div>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}

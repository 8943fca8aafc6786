import type { VNode } from 'preact';
import type { AuditCategory, AuditEntry } from '../../core/contract/admin/audit.js';
import { getPage } from '../calls/call.js';
import { PAGE_SIZE, useList } from '../calls/use-list.js';
import { formatCount, NO_VALUE } from '../format.js';
import { Link, queryValue, withQuery } from '../navigation.js';
import { toneOf } from '../parts/badge.js';
import { ChoiceFilter, chosenKey, Filters, KeyFilter, TimeFilters } from '../parts/filters.js';
import { Page } from '../parts/page.js';
import { Empty } from '../parts/states.js';
import { type Column, ListTable } from '../parts/table.js';
import { Text } from '../parts/text.js';
import { ExactTime } from '../parts/time.js';

const CATEGORIES: AuditCategory[] = ['administration', 'approval', 'refusal'];
const SECTION_BY_PREFIX = new Map([
  ['ex', 'executions'],
  ['batch', 'batches'],
  ['apr', 'approvals'],
]);

function Detail({ subject, keyName, detail, count, address, requestId }: AuditEntry): VNode {
  const section = SECTION_BY_PREFIX.get(/^([a-z]+)_[0-9a-f]+$/.exec(subject ?? '')?.[1] ?? '');
  return (
    <>
      <Text value={detail} /> {count > 1 && <strong>× {formatCount(count)}</strong>}
      <small class="trail muted mono">
        {subject &&
          (section ? (
            <Link to={withQuery(`/${section}/${subject}`, { key: keyName })}>{subject}</Link>
          ) : (
            <Text value={subject} />
          ))}
        {address && <span>{address}</span>}
        {requestId && <span>{requestId}</span>}
      </small>
    </>
  );
}

/** A narrow window has no column headers, and shows the prefix in their place. */
function KeyName({ name, prefix }: { name: string | null; prefix: string }): VNode {
  return name ? <span data-prefix={prefix}>{name}</span> : <span class="minor muted">{NO_VALUE}</span>;
}

const COLUMNS: Column<AuditEntry>[] = [
  { header: 'Time', class: 'muted', cell: ({ at }) => <ExactTime at={at} /> },
  { header: 'Action', cell: ({ action, category }) => <span class={`badge ${toneOf(category)}`}>{action}</span> },
  { header: 'By', cell: ({ actor }) => <KeyName name={actor} prefix="by" /> },
  { header: 'Key', cell: ({ keyName }) => <KeyName name={keyName} prefix="key" /> },
  { header: 'Detail', class: 'wide roomy', cell: (entry) => <Detail {...entry} /> },
];

export function AuditScreen(): VNode {
  const filters = {
    keyName: chosenKey(),
    category: queryValue('category'),
    since: queryValue('since'),
    until: queryValue('until'),
  };
  const list = useList<AuditEntry>([filters], (cursor, signal) =>
    getPage('/v1/admin/audit', 'audit', { query: { ...filters, cursor, limit: PAGE_SIZE }, signal }),
  );
  return (
    <Page title="Audit log" about="Who changed what, who decided what, and who was refused">
      <Filters onRefresh={list.reload}>
        <KeyFilter />
        <ChoiceFilter name="category" label="Category" all="All categories" choices={CATEGORIES} />
        <TimeFilters />
      </Filters>
      <ListTable
        list={list}
        columns={COLUMNS}
        keyOf={({ id }) => id}
        empty={
          <Empty title="No entries">
            Widen the filters, or <Link to="/audit">see the whole log</Link>.
          </Empty>
        }
      />
    </Page>
  );
}

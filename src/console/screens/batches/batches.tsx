import type { VNode } from 'preact';
import type { Batch } from '../../../core/contract/batch.js';
import { getPage, scopedPath } from '../../calls/call.js';
import { currentSession } from '../../calls/session.js';
import { PAGE_SIZE, useList } from '../../calls/use-list.js';
import { formatCount } from '../../format.js';
import { withQuery } from '../../navigation.js';
import { Badge } from '../../parts/badge.js';
import { chosenKey, Filters, KeyFilter } from '../../parts/filters.js';
import { BriefMetadata } from '../../parts/metadata.js';
import { Page } from '../../parts/page.js';
import { Empty } from '../../parts/states.js';
import { StatusBar } from '../../parts/status-counts.js';
import { type Column, ListTable } from '../../parts/table.js';
import { Time } from '../../parts/time.js';

type Row = Batch & { keyName?: string };

export function describeProgress({ total, counts }: Batch): string {
  return `${formatCount(total - (counts.queued ?? 0) - (counts.running ?? 0))} of ${formatCount(total)}`;
}

export function BatchesScreen(): VNode {
  const keyName = chosenKey();
  const list = useList<Row>([keyName], (cursor, signal) =>
    getPage(scopedPath('batches'), 'batches', { query: { keyName, cursor, limit: PAGE_SIZE }, signal }),
  );
  const columns: Column<Row>[] = [
    { header: 'Batch', class: 'mono id', cell: ({ id }) => id },
    { header: 'Status', cell: ({ status }) => <Badge status={status} /> },
    { header: 'Key', class: 'minor', isHidden: !currentSession().isAdmin, cell: (batch) => batch.keyName },
    { header: 'Verdicts', class: 'minor', cell: ({ counts }) => <StatusBar counts={counts} /> },
    { header: 'Ended', class: 'number', cell: describeProgress },
    { header: 'Metadata', class: 'minor wide', cell: ({ metadata }) => <BriefMetadata pairs={metadata} /> },
    { header: 'Created', class: 'number muted minor', cell: ({ createdAt }) => <Time at={createdAt} /> },
  ];
  return (
    <Page title="Batches" about="Executions that were accepted together, newest first">
      <Filters onRefresh={list.reload}>
        <KeyFilter />
      </Filters>
      <ListTable
        list={list}
        columns={columns}
        keyOf={({ id }) => id}
        linkOf={(batch) => withQuery(`/batches/${batch.id}`, { key: batch.keyName })}
        empty={
          <Empty title="No batches">
            Start one with <code>fumehood batch</code>, or with <code>POST /v1/batches</code>.
          </Empty>
        }
      />
    </Page>
  );
}

// The screens for approvals: those that wait, the last day's, and a single one.
import type { VNode } from 'preact';
import type { Approval, ApprovalStatus } from '../../../core/contract/approval.js';
import { formatArgv } from '../../../core/system/visible-text.js';
import { getPage, scopedPath } from '../../calls/call.js';
import { currentSession } from '../../calls/session.js';
import { PAGE_SIZE, useList } from '../../calls/use-list.js';
import { useResource } from '../../calls/use-resource.js';
import { NO_VALUE } from '../../format.js';
import { queryChoice, queryValue } from '../../navigation.js';
import { Badge } from '../../parts/badge.js';
import { ChoiceFilter, chosenKey, Filters, KeyFilter } from '../../parts/filters.js';
import { Page, Tabs } from '../../parts/page.js';
import { Empty, Loaded } from '../../parts/states.js';
import { type Column, ListTable } from '../../parts/table.js';
import { Text } from '../../parts/text.js';
import { Time } from '../../parts/time.js';
import { ApprovalCard } from './approval-card.js';
import { findApprovals } from './find-approvals.js';
import { Pending } from './pending.js';

const REFRESH_MS = 2000;
const STATUSES: ApprovalStatus[] = ['pending', 'approved', 'denied', 'expired', 'withdrawn'];
const TABS = [
  { name: 'waiting', label: 'Waiting' },
  { name: 'history', label: 'History' },
];

/** This list only leads to an approval. Nothing can be answered from it, so it may shorten a command. */
function History({ keyName }: { keyName: string | undefined }): VNode {
  const status = queryValue('status');
  const list = useList<Approval>([keyName, status], (cursor, signal) =>
    getPage(scopedPath('approvals'), 'approvals', { query: { keyName, status, cursor, limit: PAGE_SIZE }, signal }),
  );
  const columns: Column<Approval>[] = [
    {
      header: 'Request',
      class: 'mono wide',
      cell: ({ commands, hosts }) => <Text value={formatArgv(commands[0] ?? hosts)} maxLength={100} />,
    },
    { header: 'Status', cell: (approval) => <Badge status={approval.status} /> },
    { header: 'Key', class: 'minor', isHidden: !currentSession().isAdmin, cell: (approval) => approval.keyName },
    { header: 'Answered by', class: 'minor', cell: ({ answeredBy }) => answeredBy ?? NO_VALUE },
    { header: 'Asked', class: 'number muted minor', cell: ({ createdAt }) => <Time at={createdAt} /> },
  ];
  return (
    <>
      <Filters onRefresh={list.reload}>
        <KeyFilter />
        <ChoiceFilter name="status" label="Status" all="All statuses" choices={STATUSES} />
      </Filters>
      <ListTable
        list={list}
        columns={columns}
        keyOf={({ id }) => id}
        linkOf={({ id }) => `/approvals/${id}`}
        empty={
          <Empty title="No approvals">Each is kept for a day after its answer. The audit log has older ones.</Empty>
        }
      />
    </>
  );
}

export function ApprovalsScreen(): VNode {
  const tab = queryChoice('tab', ['history']) ?? 'waiting';
  const keyName = chosenKey();
  return (
    <Page title="Approvals" about="Commands and hosts that an ask rule holds until a person answers">
      <Tabs tabs={TABS} current={tab} />
      {tab === 'history' ? <History keyName={keyName} /> : <Pending key={keyName} keyName={keyName} />}
    </Page>
  );
}

export function ApprovalScreen({ id }: { id: string }): VNode {
  const found = useResource([id], (signal) => findApprovals([id], signal), {
    refreshMs: ([approval]) => (approval?.status === 'pending' ? REFRESH_MS : undefined),
  });
  return (
    <Page title={id} heading={<span class="mono">{id}</span>} parent={{ to: '/approvals', label: 'Approvals' }}>
      <Loaded resource={found}>
        {([approval]) =>
          approval ? (
            <div class="single-approval">
              <ApprovalCard approval={approval} onAnswer={found.reload} />
            </div>
          ) : (
            <Empty title="There is no such approval">
              It may be another key's, or have been answered over a day ago.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

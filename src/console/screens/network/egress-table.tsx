// The egress log of a key, an execution or a sandbox. Each denial leads to its remedy.
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { EgressEntry } from '../../../core/contract/egress-log.js';
import { getPage } from '../../calls/call.js';
import { PAGE_SIZE, useList } from '../../calls/use-list.js';
import { formatBytes, formatCount, NO_VALUE, toLabel } from '../../format.js';
import { Link, queryValue, withQuery } from '../../navigation.js';
import { Badge } from '../../parts/badge.js';
import { Button } from '../../parts/button.js';
import { ChoiceFilter, Filters, KeyFilter } from '../../parts/filters.js';
import { Empty } from '../../parts/states.js';
import { type Column, ListTable } from '../../parts/table.js';
import { Text } from '../../parts/text.js';
import { Time } from '../../parts/time.js';
import { RemedyDialog } from './remedy.js';

const SHORT_ID_LENGTH = 11;

interface EgressTableProps {
  owner: string;
  source?: { executionId: string } | { sandboxId: string };
}

function Source({ entry, owner }: { entry: EgressEntry; owner: string }): VNode {
  const id = entry.executionId ?? entry.sandboxId;
  if (!id) return <span class="muted">{entry.buildId ? 'A build' : NO_VALUE}</span>;
  const path = `/${entry.executionId ? 'executions' : 'sandboxes'}/${id}`;
  return <Link to={withQuery(path, { key: owner })}>{id.slice(0, SHORT_ID_LENGTH)}…</Link>;
}

export function EgressTable({ owner, source }: EgressTableProps): VNode {
  const decision = queryValue('decision');
  const [explained, setExplained] = useState<EgressEntry | undefined>(undefined);
  const list = useList<EgressEntry>([owner, source, decision], (cursor, signal) =>
    getPage('/v1/egress-log', 'entries', { query: { ...source, decision, cursor, limit: PAGE_SIZE }, owner, signal }),
  );
  const columns: Column<EgressEntry>[] = [
    {
      header: 'Host',
      class: 'mono wide',
      cell: ({ host, port }) => (host ? <Text value={`${host}:${port}`} /> : NO_VALUE),
    },
    { header: 'Decision', cell: (entry) => <Badge status={entry.decision} /> },
    {
      header: 'Reason',
      class: 'minor',
      cell: ({ reason, count }) => toLabel(reason) + (count > 1 ? ` × ${formatCount(count)}` : ''),
    },
    { header: 'Rule', class: 'minor mono muted', cell: ({ rule }) => rule ?? NO_VALUE },
    {
      header: 'From',
      class: 'minor mono',
      isHidden: source !== undefined,
      cell: (entry) => <Source entry={entry} owner={owner} />,
    },
    { header: 'Sent', class: 'minor number', cell: ({ sentBytes }) => formatBytes(sentBytes) },
    { header: 'Received', class: 'minor number', cell: ({ receivedBytes }) => formatBytes(receivedBytes) },
    { header: 'When', class: 'minor number muted', cell: ({ at }) => <Time at={at} /> },
    {
      header: 'Remedy',
      class: 'actions',
      cell: (entry) => entry.reason !== 'rule_matched' && <Button onClick={() => setExplained(entry)}>Remedy</Button>,
    },
  ];
  return (
    <>
      <Filters onRefresh={list.reload}>
        {!source && <KeyFilter isOneAtATime />}
        <ChoiceFilter name="decision" label="Decision" all="Allowed and denied" choices={['allowed', 'denied']} />
      </Filters>
      <ListTable
        list={list}
        columns={columns}
        keyOf={(_entry, index) => index}
        empty={
          <Empty title="No connections">
            One is logged when it closes. An execution that asks for no host in <code>network.allow</code> has no
            network, and so no entries.
          </Empty>
        }
      />
      {explained && <RemedyDialog entry={explained} owner={owner} onClose={() => setExplained(undefined)} />}
    </>
  );
}

import type { VNode } from 'preact';
import type { SnapshotInfo } from '../../../core/contract/e2b/control-replies.js';
import { getE2bPage } from '../../calls/call.js';
import { PAGE_SIZE, useList } from '../../calls/use-list.js';
import { CopyButton } from '../../parts/button.js';
import { chosenKey, Filters, KeyFilter } from '../../parts/filters.js';
import { Empty } from '../../parts/states.js';
import { type Column, ListTable } from '../../parts/table.js';
import { Text } from '../../parts/text.js';

const COLUMNS: Column<SnapshotInfo>[] = [
  { header: 'Snapshot', class: 'mono wide', cell: ({ snapshotID }) => <Text value={snapshotID} /> },
  { header: 'Actions', class: 'actions', cell: ({ snapshotID }) => <CopyButton text={snapshotID} what="the id" /> },
];

export function Snapshots(): VNode {
  const owner = chosenKey();
  const list = useList<SnapshotInfo>([owner], (nextToken, signal) =>
    getE2bPage('/snapshots', { query: { nextToken, limit: PAGE_SIZE }, owner, signal }),
  );
  return (
    <>
      <Filters onRefresh={list.reload}>
        <KeyFilter isOneAtATime />
      </Filters>
      <ListTable
        list={list}
        columns={COLUMNS}
        keyOf={({ snapshotID }) => snapshotID}
        empty={
          <Empty title="This key has no snapshots">
            Open a sandbox and press Snapshot. New sandboxes can then start from its files.
          </Empty>
        }
      />
    </>
  );
}

import type { VNode } from 'preact';
import type { AdminWorker } from '../../../core/contract/admin/work.js';
import { getPage } from '../../calls/call.js';
import { useResource } from '../../calls/use-resource.js';
import { formatMb, NO_VALUE } from '../../format.js';
import { Badge } from '../../parts/badge.js';
import { Card } from '../../parts/page.js';
import { Empty, Loaded } from '../../parts/states.js';
import { type Column, Table } from '../../parts/table.js';
import { Text } from '../../parts/text.js';

const REFRESH_MS = 5000;

function Serving({ whyNotReady, templates, faults }: AdminWorker): VNode {
  const problems = Object.entries(faults).map(([template, fault]) => `${template}: ${fault}`);
  return (
    <>
      <span class="muted">{templates.join(', ')}</span>
      {[...(whyNotReady ? [whyNotReady] : []), ...problems].map((problem) => (
        <div key={problem} class="problem">
          <Text value={problem} />
        </div>
      ))}
    </>
  );
}

const COLUMNS: Column<AdminWorker>[] = [
  { header: 'Host', cell: ({ host }) => <Text value={host ?? NO_VALUE} /> },
  { header: 'Status', cell: ({ ready }) => <Badge status={ready ? 'ready' : 'not_ready'} /> },
  { header: 'Id', class: 'minor mono muted', cell: ({ id }) => id },
  { header: 'Templates', class: 'wide', cell: (worker) => <Serving {...worker} /> },
  { header: 'Cores', class: 'number minor', cell: ({ cpus }) => cpus ?? NO_VALUE },
  { header: 'Memory', class: 'number minor', cell: ({ memoryMb }) => formatMb(memoryMb) },
  { header: 'Room for sandboxes', class: 'number minor', cell: ({ sandboxRoom }) => sandboxRoom },
  { header: 'Builds', class: 'number minor', cell: ({ builds }) => builds },
];

export function Workers(): VNode {
  const workers = useResource([], (signal) => getPage<AdminWorker>('/v1/admin/workers', 'workers', { signal }), {
    refreshMs: REFRESH_MS,
  });
  return (
    <Card title="Workers">
      <Loaded resource={workers}>
        {({ items }) =>
          items.length > 0 ? (
            <Table columns={COLUMNS} rows={items.toSorted((a, b) => a.id.localeCompare(b.id))} keyOf={({ id }) => id} />
          ) : (
            <Empty title="No worker is running">
              Start one with <code>fumehood worker</code>, on the same Redis.
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

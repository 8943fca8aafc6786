// What a sandbox has used in the last hour, and how it is set up.
import type { VNode } from 'preact';
import type { SandboxMetric } from '../../../core/contract/e2b/control-replies.js';
import { call } from '../../calls/call.js';
import { useResource } from '../../calls/use-resource.js';
import { formatBytes, formatCount, formatMb, toLabel } from '../../format.js';
import type { Series } from '../../parts/chart.js';
import { Chart } from '../../parts/lazy.js';
import { Metadata } from '../../parts/metadata.js';
import { Card, Facts } from '../../parts/page.js';
import { Empty, Loaded } from '../../parts/states.js';
import { Text } from '../../parts/text.js';
import { ExactTime, Time } from '../../parts/time.js';
import type { OwnedSandbox } from './actions.js';

/** A worker takes a sample this often. */
const REFRESH_MS = 5000;

function formatPercent(value: number): string {
  return `${formatCount(value)}%`;
}

function Charts({ samples }: { samples: SandboxMetric[] }): VNode {
  const latest = samples.at(-1);
  if (!latest) {
    return (
      <div class="card">
        <Empty title="No samples">One is taken every five seconds while the sandbox runs.</Empty>
      </div>
    );
  }
  const times = samples.map(({ timestampUnix }) => timestampUnix);
  const cpu: Series = { label: 'Used', tone: 'teal', values: samples.map(({ cpuUsedPct }) => cpuUsedPct) };
  const memory: Series = { label: 'Used', tone: 'blue', values: samples.map(({ memUsed }) => memUsed) };
  const disk: Series = { label: 'Used', tone: 'purple', values: samples.map(({ diskUsed }) => diskUsed) };
  return (
    <div class="chart-grid">
      <Card title="CPU" aside={<span class="muted">of {latest.cpuCount} CPU</span>}>
        <Chart label="CPU" times={times} series={[cpu]} shape="area" format={formatPercent} />
      </Card>
      <Card title="Memory" aside={<span class="muted">of {formatBytes(latest.memTotal)}</span>}>
        <Chart label="Memory" times={times} series={[memory]} shape="area" format={formatBytes} unit="bytes" />
      </Card>
      <Card title="Disk" aside={<span class="muted">of {formatBytes(latest.diskTotal)}</span>}>
        <Chart label="Disk" times={times} series={[disk]} shape="area" format={formatBytes} unit="bytes" />
      </Card>
    </div>
  );
}

export function SandboxOverview({ sandbox, owner }: OwnedSandbox): VNode {
  const { sandboxID: id, restored, filesSavedAt, volumeMounts } = sandbox;
  const samples = useResource(
    [id, owner],
    (signal) => call<SandboxMetric[]>('GET', `/sandboxes/${id}/metrics`, { owner, signal }),
    {
      refreshMs: REFRESH_MS,
    },
  );
  const volumes = volumeMounts.map(({ name, path }) => `${name} at ${path}`).join(', ');
  const facts = {
    Metadata: <Metadata pairs={sandbox.metadata} />,
    Started: <ExactTime at={sandbox.startedAt} />,
    Size: `${sandbox.cpuCount} CPU, ${formatMb(sandbox.memoryMB)} of memory, ${formatMb(sandbox.diskSizeMB)} of disk`,
    'Allowed hosts': <Text value={sandbox.network.allowOut?.join(', ') || 'None'} />,
    Previews: sandbox.network.allowPublicTraffic ? 'Open to anyone who knows the id' : 'They need its token',
    Volumes: volumes ? <Text value={volumes} /> : null,
    'Files saved': filesSavedAt ? <Time at={filesSavedAt} /> : 'Not yet',
    Container: sandbox.stored ? 'None, so it has its files but no processes' : null,
    Restored: restored && (
      <>
        <Time at={restored.at} /> ({toLabel(restored.cause)}){!restored.keptAllFiles && ', without its latest changes'}
      </>
    ),
  };
  return (
    <>
      <Loaded resource={samples}>{(data) => <Charts samples={data} />}</Loaded>
      <Card title="Details">
        <Facts facts={facts} />
      </Card>
    </>
  );
}

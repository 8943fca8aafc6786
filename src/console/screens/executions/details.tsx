// The facts of an execution besides its output.
import type { VNode } from 'preact';
import { formatBytes, formatMb, formatMs } from '../../format.js';
import { Link, withQuery } from '../../navigation.js';
import { Metadata } from '../../parts/metadata.js';
import { Card, Facts } from '../../parts/page.js';
import { ExactTime, Time } from '../../parts/time.js';
import type { OwnedExecution } from './use-execution.js';

export function Details({ execution, owner }: OwnedExecution): VNode {
  const { timing, isolation, limits, approvalId, batchId, finishedAt, expiresAt } = execution;
  const listPath = batchId ? `/batches/${batchId}` : '/executions';
  const linkOf = (name: string, value: string): string =>
    withQuery(listPath, { key: owner, [`metadata.${name}`]: value });
  const run = {
    Metadata: <Metadata pairs={execution.metadata} linkOf={linkOf} />,
    Created: <ExactTime at={execution.createdAt} />,
    Finished: finishedAt && <ExactTime at={finishedAt} />,
    Expires: expiresAt && <Time at={expiresAt} />,
    Approval: approvalId && <Link to={`/approvals/${approvalId}`}>{approvalId}</Link>,
    Attempts: execution.attempts,
    'Container start': timing && `${formatMs(timing.startMs)}, ${execution.warm ? 'warm' : 'cold'}`,
    'In all': timing && formatMs(timing.totalMs),
  };
  const container = {
    Template: execution.template,
    Engine: isolation && `${isolation.engine}, ${isolation.runtime}`,
    Image: isolation && <span class="mono">{isolation.image}</span>,
    'Allowed hosts': isolation && (isolation.egress.join(', ') || 'None'),
    'Time limit': formatMs(limits.timeoutMs),
    'CPU time limit': limits.cpuMs && formatMs(limits.cpuMs),
    'Memory limit': formatMb(limits.memoryMb),
    Cores: limits.cpus,
    Processes: limits.pids,
    Disk: formatMb(limits.diskMb),
    'Output limit': formatBytes(limits.outputBytes),
  };
  return (
    <div class="halves">
      <Card title="Run">
        <Facts facts={run} />
      </Card>
      <Card title="Container">
        <Facts facts={container} />
      </Card>
    </div>
  );
}

// One execution: its output, code, cases, files and connections.
import type { VNode } from 'preact';
import type { ExecutionRequest } from '../../../core/contract/request.js';
import { call, nullIfNotFound } from '../../calls/call.js';
import { type Resource, useResource } from '../../calls/use-resource.js';
import { formatBytes, formatMs, NO_VALUE } from '../../format.js';
import { queryValue, withQuery } from '../../navigation.js';
import { Badge } from '../../parts/badge.js';
import { CopyButton } from '../../parts/button.js';
import { chosenKey } from '../../parts/filters.js';
import { Page, Stat, type Tab, Tabs } from '../../parts/page.js';
import { Empty, Loaded } from '../../parts/states.js';
import { Time } from '../../parts/time.js';
import { EgressTable } from '../network/egress-table.js';
import { CancelButton, RunAgainButtons } from './actions.js';
import { Artifacts } from './artifacts.js';
import { Cases } from './cases.js';
import { Details } from './details.js';
import { Output } from './output.js';
import { RequestView } from './request-view.js';
import { type OwnedExecution, useExecution } from './use-execution.js';

const IF_EXECUTION_MISSING = "If a colleague sent this link, it may be another key's, which only an admin can open.";

function Code({ request }: { request: Resource<ExecutionRequest | null> }): VNode {
  return (
    <Loaded resource={request}>
      {(kept) =>
        kept ? (
          <RequestView request={kept} />
        ) : (
          <Empty title="The code was not kept">
            To see code here and run it again, send <code>"keepRequest": true</code> with a request, or set{' '}
            <code>keepRequest: true</code> in the key's policy.
          </Empty>
        )
      }
    </Loaded>
  );
}

function ExecutionPage({ execution, owner, reload }: OwnedExecution & { reload(): void }): VNode {
  const { id, status, timing, cases, artifacts, batchId } = execution;
  const request = useResource([id, owner], (signal) =>
    call<ExecutionRequest>('GET', `/v1/executions/${id}/request`, { owner, signal }).catch(nullIfNotFound),
  );
  const tabs: Tab[] = [
    { name: 'output', label: 'Output' },
    { name: 'code', label: 'Code' },
    ...(cases ? [{ name: 'cases', label: 'Cases', count: cases.length }] : []),
    { name: 'files', label: 'Files', count: artifacts?.length || undefined },
    { name: 'network', label: 'Network' },
    { name: 'details', label: 'Details' },
  ];
  const tab = tabs.find(({ name }) => name === queryValue('tab'))?.name ?? 'output';
  const parent = batchId
    ? { to: withQuery(`/batches/${batchId}`, { key: owner }), label: `Batch, item #${execution.index}` }
    : { to: '/executions', label: 'Executions' };
  return (
    <Page
      title={id}
      parent={parent}
      heading={
        <>
          <span class="mono">{id}</span>
          <CopyButton text={id} what="the id" />
          <Badge status={status} />
        </>
      }
      about={
        <>
          {execution.language ?? execution.template} · {owner} · <Time at={execution.createdAt} />
        </>
      }
      actions={
        <>
          <CancelButton execution={execution} owner={owner} onChange={reload} />
          {request.data && <RunAgainButtons request={request.data} owner={owner} />}
        </>
      }
    >
      <div class="stats compact">
        <Stat label="Exit" value={execution.signal ?? execution.exitCode ?? NO_VALUE} />
        <Stat label="Run time" value={formatMs(timing?.runMs)} />
        <Stat label="CPU time" value={formatMs(timing?.cpuMs)} />
        <Stat label="Peak memory" value={formatBytes(execution.peakMemoryBytes)} />
        <Stat label="In the queue" value={formatMs(timing?.queueMs)} />
      </div>
      <Tabs tabs={tabs} current={tab} />
      {tab === 'output' && <Output execution={execution} owner={owner} onEnd={reload} />}
      {tab === 'code' && <Code request={request} />}
      {tab === 'cases' && <Cases execution={execution} request={request.data} />}
      {tab === 'files' && <Artifacts execution={execution} />}
      {tab === 'network' && <EgressTable owner={owner} source={{ executionId: id }} />}
      {tab === 'details' && <Details execution={execution} owner={owner} />}
    </Page>
  );
}

export function ExecutionScreen({ id }: { id: string }): VNode {
  const resource = useExecution(id, chosenKey());
  return (
    <Loaded resource={resource} ifMissing={IF_EXECUTION_MISSING}>
      {(owned) => <ExecutionPage {...owned} reload={resource.reload} />}
    </Loaded>
  );
}

// One batch: its progress and its executions.
import { Ban } from 'lucide-preact';
import type { VNode } from 'preact';
import type { Batch } from '../../../core/contract/batch.js';
import { call } from '../../calls/call.js';
import { currentSession } from '../../calls/session.js';
import { useResource } from '../../calls/use-resource.js';
import { formatMs } from '../../format.js';
import { here } from '../../navigation.js';
import { Badge } from '../../parts/badge.js';
import { CopyButton } from '../../parts/button.js';
import { FormButton } from '../../parts/dialog.js';
import { chosenKey } from '../../parts/filters.js';
import { Metadata } from '../../parts/metadata.js';
import { Card, Facts, Page } from '../../parts/page.js';
import { Loaded } from '../../parts/states.js';
import { StatusBar, StatusList } from '../../parts/status-counts.js';
import { ExactTime, Time } from '../../parts/time.js';
import { ExecutionTable } from '../executions/execution-table.js';
import { describeProgress } from './batches.js';

const REFRESH_MS = 2000;

function BatchPage({ batch, owner, reload }: { batch: Batch; owner: string; reload(): void }): VNode {
  const { id, status, counts, createdAt, finishedAt, expiresAt } = batch;
  const cancelButton = (
    <FormButton
      button={{ kind: 'danger', icon: Ban, children: 'Cancel' }}
      title="Cancel this batch?"
      submitLabel="Cancel the batch"
      isDangerous
      onSubmit={() => call('POST', `/v1/batches/${id}/cancel`, { owner }).then(reload)}
    >
      <p>Its executions that have not ended are stopped. The results so far are kept.</p>
    </FormButton>
  );
  const facts = {
    Key: owner,
    Created: <ExactTime at={createdAt} />,
    Took: finishedAt && formatMs(Date.parse(finishedAt) - Date.parse(createdAt)),
    Expires: expiresAt && <Time at={expiresAt} />,
    Metadata: <Metadata pairs={batch.metadata} />,
  };
  return (
    <Page
      title={id}
      parent={{ to: '/batches', label: 'Batches' }}
      heading={
        <>
          <span class="mono">{id}</span>
          <CopyButton text={id} what="the id" />
          <Badge status={status} />
        </>
      }
      actions={status === 'running' && cancelButton}
    >
      <div class="halves">
        <Card title="Progress" aside={<span class="muted">{describeProgress(batch)} ended</span>}>
          <div class="card-body stack">
            <StatusBar counts={counts} />
            <StatusList counts={counts} linkOf={(each) => here({ status: each, cursor: undefined })} />
          </div>
        </Card>
        <Card title="Details">
          <Facts facts={facts} />
        </Card>
      </div>
      <ExecutionTable batch={{ id, isRunning: status === 'running' }} />
    </Page>
  );
}

export function BatchScreen({ id }: { id: string }): VNode {
  const owner = chosenKey() ?? currentSession().keyName;
  const resource = useResource([id, owner], (signal) => call<Batch>('GET', `/v1/batches/${id}`, { owner, signal }), {
    refreshMs: ({ status }) => (status === 'running' ? REFRESH_MS : undefined),
  });
  return (
    <Loaded resource={resource} ifMissing="If it is another key's, an admin can open it from the list of batches.">
      {(batch) => <BatchPage batch={batch} owner={owner} reload={resource.reload} />}
    </Loaded>
  );
}

// One sandbox. Opening this screen only looks at it: its terminal and its files wait until a person connects.
import { Plug } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { SandboxInfo } from '../../../core/contract/e2b/control-replies.js';
import { call } from '../../calls/call.js';
import type { SandboxAccess } from '../../calls/sandbox-access.js';
import { currentSession, isAnotherKey } from '../../calls/session.js';
import { useResource } from '../../calls/use-resource.js';
import { queryValue } from '../../navigation.js';
import { Badge } from '../../parts/badge.js';
import { Button, CopyButton } from '../../parts/button.js';
import { chosenKey } from '../../parts/filters.js';
import { Terminal } from '../../parts/lazy.js';
import { Page, Tabs } from '../../parts/page.js';
import { Empty, Loaded } from '../../parts/states.js';
import { Text } from '../../parts/text.js';
import { Time } from '../../parts/time.js';
import { EgressTable } from '../network/egress-table.js';
import { connectTo, type OwnedSandbox, SandboxActions } from './actions.js';
import { Files } from './files.js';
import { SandboxOverview } from './metrics.js';

const REFRESH_MS = 3000;
const TABS = [
  { name: 'metrics', label: 'Metrics' },
  { name: 'terminal', label: 'Terminal' },
  { name: 'files', label: 'Files' },
  { name: 'network', label: 'Network' },
];

function ConnectPrompt({ sandbox, owner, onConnect }: OwnedSandbox & { onConnect(): Promise<void> }): VNode {
  const isPaused = sandbox.state === 'paused';
  return (
    <div class="card">
      <Empty title="Not connected">
        <p>
          Connecting {isPaused && 'resumes the sandbox, and '}keeps it running for at least five minutes.{' '}
          {isAnotherKey(owner) && `It belongs to ${owner}, so the audit log records that you connected.`}
        </p>
        <Button kind="primary" icon={Plug} onClick={onConnect}>
          {isPaused ? 'Resume and connect' : 'Connect'}
        </Button>
      </Empty>
    </div>
  );
}

function SandboxPage({ reload, ...owned }: OwnedSandbox & { reload(): void }): VNode {
  const { sandbox, owner } = owned;
  const { sandboxID: id, state } = sandbox;
  const tab = TABS.find(({ name }) => name === queryValue('tab'))?.name ?? 'metrics';
  const [grantedAccess, setGrantedAccess] = useState<SandboxAccess | undefined>(undefined);
  const [hasTerminal, setHasTerminal] = useState(false);
  // A call into a paused sandbox could resume it, so a pause takes the access away.
  const access = state === 'running' ? grantedAccess : undefined;
  useEffect(() => {
    if (state === 'paused') setGrantedAccess(undefined);
  }, [state]);
  // The shell starts when its tab is first shown, and lives on behind the other tabs.
  useEffect(() => setHasTerminal((had) => access !== undefined && (had || tab === 'terminal')), [access, tab]);

  const connect = async (): Promise<void> => {
    const { SandboxAccess } = await import('../../calls/sandbox-access.js');
    setGrantedAccess(new SandboxAccess(await connectTo(owned)));
    reload();
  };
  const onTimeout = sandbox.lifecycle.onTimeout === 'pause' ? 'pauses' : 'ends';
  return (
    <Page
      title={`Sandbox ${id.slice(0, 8)}`}
      parent={{ to: '/sandboxes', label: 'Sandboxes' }}
      heading={
        <>
          <span class="mono">{id}</span>
          <CopyButton text={id} what="the id" />
          <Badge status={state} />
        </>
      }
      about={
        <>
          <Text value={sandbox.alias} /> · {owner} · {state === 'paused' ? 'expires' : onTimeout}{' '}
          <Time at={sandbox.endAt} />
        </>
      }
      actions={<SandboxActions {...owned} onChange={reload} />}
    >
      <Tabs tabs={TABS} current={tab} />
      {tab === 'metrics' && <SandboxOverview {...owned} />}
      {(tab === 'terminal' || tab === 'files') && !access && <ConnectPrompt {...owned} onConnect={connect} />}
      {access && hasTerminal && (
        <div hidden={tab !== 'terminal'}>
          <Terminal access={access} />
        </div>
      )}
      {access && tab === 'files' && <Files access={access} />}
      {tab === 'network' && <EgressTable owner={owner} source={{ sandboxId: id }} />}
    </Page>
  );
}

export function SandboxScreen({ id }: { id: string }): VNode {
  const owner = chosenKey() ?? currentSession().keyName;
  const resource = useResource(
    [id, owner],
    (signal) => call<SandboxInfo>('GET', `/sandboxes/${id}`, { owner, signal }),
    {
      refreshMs: REFRESH_MS,
    },
  );
  return (
    <Loaded resource={resource} ifMissing="The list of sandboxes has those that are running or paused.">
      {(sandbox) => <SandboxPage sandbox={sandbox} owner={owner} reload={resource.reload} />}
    </Loaded>
  );
}

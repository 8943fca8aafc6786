// Pausing, resuming, extending, saving and killing a sandbox.
import { Camera, Clock, Pause, Play, Trash2 } from 'lucide-preact';
import type { VNode } from 'preact';
import type { SandboxHandle, SandboxInfo, SnapshotInfo } from '../../../core/contract/e2b/control-replies.js';
import { call } from '../../calls/call.js';
import { isAnotherKey } from '../../calls/session.js';
import { navigate } from '../../navigation.js';
import { Button } from '../../parts/button.js';
import { Field, type FieldReader, FormButton } from '../../parts/dialog.js';
import { toast } from '../../shell/toasts.js';

export interface OwnedSandbox {
  sandbox: SandboxInfo;
  owner: string;
}

/** This resumes the sandbox and can lengthen its life, so only a person's click may lead here. */
export function connectTo({ sandbox, owner }: OwnedSandbox, timeout?: number): Promise<SandboxHandle> {
  return call<SandboxHandle>('POST', `/v2/sandboxes/${sandbox.sandboxID}/connect`, { owner, body: { timeout } });
}

export function SandboxActions({ onChange, ...owned }: OwnedSandbox & { onChange(): void }): VNode {
  const { sandbox, owner } = owned;
  const path = `/sandboxes/${sandbox.sandboxID}`;
  const snapshot = async (field: FieldReader): Promise<void> => {
    const { snapshotID } = await call<SnapshotInfo>('POST', `${path}/snapshots`, {
      owner,
      body: { name: field('name') || undefined },
    });
    toast(`The snapshot ${snapshotID} is saved.`);
  };
  const extend = async (field: FieldReader): Promise<void> => {
    if (sandbox.state === 'paused') throw new Error('It has been paused meanwhile. Resume it first.');
    await connectTo(owned, Number(field('minutes')) * 60);
    onChange();
  };
  const kill = async (): Promise<void> => {
    await call('DELETE', path, { owner });
    toast('The sandbox is killed.');
    navigate('/sandboxes');
  };
  return (
    <>
      {sandbox.state === 'paused' ? (
        <Button icon={Play} onClick={() => connectTo(owned).then(onChange)}>
          Resume
        </Button>
      ) : (
        <Button icon={Pause} onClick={() => call('POST', `${path}/pause`, { owner }).then(onChange)}>
          Pause
        </Button>
      )}
      <FormButton
        button={{ icon: Clock, isDisabled: sandbox.state === 'paused', children: 'Extend' }}
        title="Extend its life"
        submitLabel="Extend it"
        onSubmit={extend}
      >
        <Field label="Minutes from now" help="A later timeout stays as it is.">
          <input type="number" name="minutes" min={1} defaultValue="30" required />
        </Field>
      </FormButton>
      <FormButton
        button={{ icon: Camera, children: 'Snapshot' }}
        title="Take a snapshot"
        submitLabel="Save"
        onSubmit={snapshot}
      >
        <p>
          It keeps the sandbox's files and variables, belongs to <strong>{owner}</strong>, and counts towards that key's
          stored bytes.
        </p>
        {!isAnotherKey(owner) && (
          <Field label="Name" help="This is optional. A snapshot with the same name is replaced.">
            <input type="text" name="name" maxLength={128} autocomplete="off" />
          </Field>
        )}
      </FormButton>
      <FormButton
        button={{ kind: 'danger', icon: Trash2, children: 'Kill' }}
        title="Kill this sandbox?"
        submitLabel="Kill it"
        isDangerous
        onSubmit={kill}
      >
        <p>Its processes end, and its files are erased for good. Its snapshots and volumes stay.</p>
      </FormButton>
    </>
  );
}

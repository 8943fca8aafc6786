// The dialogs that make, rotate, expire and revoke a key.
import { CalendarClock, Plus, RotateCw, Trash2 } from 'lucide-preact';
import type { VNode } from 'preact';
import type { Key, KeyWithSecret } from '../../../core/contract/admin/keys.js';
import { call } from '../../calls/call.js';
import { currentSession } from '../../calls/session.js';
import { Field, type FieldReader, FormButton } from '../../parts/dialog.js';
import { fromLocalInput, toLocalInput } from '../../parts/filters.js';
import { Notice } from '../../parts/states.js';
import { toast } from '../../shell/toasts.js';
import { shownSecret } from './secret-dialog.js';

const HOUR_MS = 3_600_000;
const GRACE_PERIODS = { 'At once': 0, 'In an hour': HOUR_MS, 'In a day': 24 * HOUR_MS, 'In a week': 168 * HOUR_MS };

interface KeyFormProps {
  apiKey: Key;
  onChange(): void;
}

function OwnKeyNotice({ name }: { name: string }): VNode | null {
  if (name !== currentSession().keyName) return null;
  return (
    <Notice tone="amber">You are signed in with this key, and are signed out when its present secret stops.</Notice>
  );
}

export function CreateKeyButton({ onChange }: { onChange(): void }): VNode {
  const create = async (field: FieldReader): Promise<void> => {
    const body = { name: field('name'), admin: field('admin') !== '', expiresAt: fromLocalInput(field('expiresAt')) };
    shownSecret.value = await call<KeyWithSecret>('POST', '/v1/admin/keys', { body });
    onChange();
  };
  return (
    <FormButton
      button={{ kind: 'primary', icon: Plus, children: 'New key' }}
      title="New key"
      submitLabel="Create"
      onSubmit={create}
    >
      <Field label="Name" help="It selects the key's policy in the config file.">
        <input type="text" name="name" maxLength={64} autocomplete="off" required />
      </Field>
      <Field label="Expires" help="Leave this empty for never.">
        <input type="datetime-local" name="expiresAt" />
      </Field>
      <label class="check">
        <input type="checkbox" name="admin" />
        Admin: it sees every key's work, answers approvals and manages keys
      </label>
    </FormButton>
  );
}

export function RotateButton({ apiKey: { name }, onChange }: KeyFormProps): VNode {
  const rotate = async (field: FieldReader): Promise<void> => {
    const body = { graceMs: Number(field('graceMs')) };
    shownSecret.value = await call<KeyWithSecret>('POST', `/v1/admin/keys/${name}/rotate`, { body });
    onChange();
  };
  return (
    <FormButton
      button={{ kind: 'quiet', icon: RotateCw, label: `Rotate ${name}`, children: <span class="minor">Rotate</span> }}
      title={`Rotate ${name}`}
      submitLabel="Rotate"
      onSubmit={rotate}
    >
      <p>The key gets a new secret, and keeps all that it owns.</p>
      <Field label="The old secret stops">
        <select name="graceMs">
          {Object.entries(GRACE_PERIODS).map(([label, ms]) => (
            <option key={label} value={ms}>
              {label}
            </option>
          ))}
        </select>
      </Field>
      <OwnKeyNotice name={name} />
    </FormButton>
  );
}

export function ExpireButton({ apiKey: { name, expiresAt }, onChange }: KeyFormProps): VNode {
  const save = async (field: FieldReader): Promise<void> => {
    await call('PATCH', `/v1/admin/keys/${name}`, { body: { expiresAt: fromLocalInput(field('expiresAt')) } });
    toast(`The expiry of ${name} is saved.`);
    onChange();
  };
  return (
    <FormButton
      button={{
        kind: 'quiet',
        icon: CalendarClock,
        label: `Set the expiry of ${name}`,
        children: <span class="minor">Expiry</span>,
      }}
      title={`Set the expiry of ${name}`}
      submitLabel="Save"
      onSubmit={save}
    >
      <p>An expired key is refused, but keeps all that it owns. You can bring it back by changing this.</p>
      <Field label="Expires" help="Empty means never. A time in the past stops the key now.">
        <input type="datetime-local" name="expiresAt" defaultValue={toLocalInput(expiresAt)} />
      </Field>
      <OwnKeyNotice name={name} />
    </FormButton>
  );
}

export function RevokeButton({ apiKey: { name }, onChange }: KeyFormProps): VNode {
  const revoke = async (field: FieldReader): Promise<void> => {
    if (field('name') !== name) throw new Error(`Type ${name} to revoke this key.`);
    await call('DELETE', `/v1/admin/keys/${name}`);
    toast(`${name} is revoked.`);
    onChange();
  };
  return (
    <FormButton
      button={{ kind: 'quiet', icon: Trash2, label: `Revoke ${name}`, children: <span class="minor">Revoke</span> }}
      title={`Revoke ${name}?`}
      submitLabel="Revoke for good"
      isDangerous
      onSubmit={revoke}
    >
      <p>
        This can't be undone. It ends the key's executions and sandboxes, and erases its results, snapshots, volumes and
        templates. To stop a key and keep those, set its expiry instead.
      </p>
      <Field label="Type the key's name">
        <input type="text" name="name" autocomplete="off" required />
      </Field>
      <OwnKeyNotice name={name} />
    </FormButton>
  );
}

// Shows a new secret, this once.
import { signal } from '@preact/signals';
import type { VNode } from 'preact';
import type { KeyWithSecret } from '../../../core/contract/admin/keys.js';
import { Button, CopyButton } from '../../parts/button.js';
import { Dialog } from '../../parts/dialog.js';
import { Notice } from '../../parts/states.js';

export const shownSecret = signal<KeyWithSecret | undefined>(undefined);

function forgetSecret(): void {
  shownSecret.value = undefined;
}

export function SecretDialog(): VNode | null {
  if (!shownSecret.value) return null;
  const { name, key } = shownSecret.value;
  return (
    <Dialog title={`The secret of ${name}`} onClose={forgetSecret}>
      <Notice tone="amber">Copy it now. Only its hash is stored, so it can't be shown again.</Notice>
      <div class="secret">
        <code>{key}</code>
        <CopyButton text={key} what="the secret" />
      </div>
      <div class="row end">
        <Button kind="primary" onClick={forgetSecret}>
          Done
        </Button>
      </div>
    </Dialog>
  );
}

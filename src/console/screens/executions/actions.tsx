// Cancelling an execution, and running its request again.
import { Ban, Pencil, RotateCw } from 'lucide-preact';
import type { VNode } from 'preact';
import type { Execution } from '../../../core/contract/execution.js';
import type { ExecutionRequest } from '../../../core/contract/request.js';
import { call } from '../../calls/call.js';
import { currentSession, isAnotherKey } from '../../calls/session.js';
import { navigate } from '../../navigation.js';
import { Button, type ButtonProps } from '../../parts/button.js';
import { FormButton } from '../../parts/dialog.js';
import { isOpen } from '../../parts/status-counts.js';
import { openInPlayground } from '../playground/draft.js';
import { executionLink } from './execution-table.js';
import { RequestView } from './request-view.js';
import type { OwnedExecution } from './use-execution.js';

/** Queues the request as the signed-in key, and returns the new execution's id. */
export async function submitExecution(request: ExecutionRequest): Promise<string> {
  const body = { ...request, keepRequest: true };
  return (await call<Execution>('POST', '/v1/executions', { body, headers: { prefer: 'respond-async' } })).id;
}

export function CancelButton({ execution, owner, onChange }: OwnedExecution & { onChange(): void }): VNode | null {
  if (!isOpen(execution.status) || execution.batchId) return null;
  const cancel = async (): Promise<void> => {
    await call('POST', `/v1/executions/${execution.id}/cancel`, { owner });
    onChange();
  };
  return (
    <Button kind="danger" icon={Ban} onClick={cancel}>
      Cancel
    </Button>
  );
}

interface ReuseButtonProps {
  request: ExecutionRequest;
  owner: string;
  button: Omit<ButtonProps, 'onClick'>;
  submitLabel: string;
  onReuse(): Promise<void>;
}

/** Another key's request is first shown whole, because any of its fields could act with the admin's rights. */
function ReuseButton({ request, owner, button, submitLabel, onReuse }: ReuseButtonProps): VNode {
  if (!isAnotherKey(owner)) return <Button {...button} onClick={onReuse} />;
  return (
    <FormButton button={button} title="Use another key's request?" submitLabel={submitLabel} isWide onSubmit={onReuse}>
      <p>
        This request came from <strong>{owner}</strong>. It will run as <strong>{currentSession().keyName}</strong>,
        under that key's policy, and with any of that key's hosts and secrets that it asks for.
      </p>
      <RequestView request={request} isForApproval />
    </FormButton>
  );
}

export function RunAgainButtons({ request, owner }: { request: ExecutionRequest; owner: string }): VNode {
  const { keyName } = currentSession();
  return (
    <>
      {request.code && (
        <ReuseButton
          request={request}
          owner={owner}
          button={{ icon: Pencil, children: 'Edit in the playground' }}
          submitLabel={`Edit as ${keyName}`}
          onReuse={async () => openInPlayground(request, owner)}
        />
      )}
      <ReuseButton
        request={request}
        owner={owner}
        button={{ kind: 'primary', icon: RotateCw, children: 'Run again' }}
        submitLabel={`Run as ${keyName}`}
        onReuse={async () => navigate(executionLink(await submitExecution(request), keyName))}
      />
    </>
  );
}

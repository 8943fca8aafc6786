// Cancelling an execution, and running its request again.
import { Ban, Pencil, RotateCw } from 'lucide-preact';
import type { VNode } from 'preact';
import type { Execution } from '../../../core/contract/execution.js';
import type { ExecutionRequest } from '../../../core/contract/request.js';
import { call } from '../../calls/call.js';
import { currentSession, isAnotherKey } from '../../calls/session.js';
import { navigate } from '../../navigation.js';
import { Button } from '../../parts/button.js';
import { FormButton } from '../../parts/dialog.js';
import { isOpen } from '../../parts/status-counts.js';
import { openInPlayground } from '../playground/draft.js';
import { executionLink } from './execution-table.js';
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

export function RunAgainButtons({ request, owner }: { request: ExecutionRequest; owner: string }): VNode {
  const { keyName } = currentSession();
  const runAgain = async (): Promise<void> => navigate(executionLink(await submitExecution(request), keyName));
  return (
    <>
      {request.code && (
        <Button icon={Pencil} onClick={() => openInPlayground(request, owner)}>
          Edit in the playground
        </Button>
      )}
      {isAnotherKey(owner) ? (
        <FormButton
          button={{ kind: 'primary', icon: RotateCw, children: 'Run again' }}
          title="Run another key's code?"
          submitLabel={`Run as ${keyName}`}
          onSubmit={runAgain}
        >
          <p>
            This request came from <strong>{owner}</strong>. It will run as <strong>{keyName}</strong>, under that key's
            policy, and with any of that key's hosts and secrets that it asks for.
          </p>
        </FormButton>
      ) : (
        <Button kind="primary" icon={RotateCw} onClick={runAgain}>
          Run again
        </Button>
      )}
    </>
  );
}

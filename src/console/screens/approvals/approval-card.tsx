// One question to a person, shown whole. Its size never changes, so an answer moves nothing below it.
import { Check, FileSearch, X } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Approval } from '../../../core/contract/approval.js';
import type { ExecutionRequest } from '../../../core/contract/request.js';
import { formatArgv } from '../../../core/system/visible-text.js';
import { call } from '../../calls/call.js';
import { currentSession } from '../../calls/session.js';
import { useResource } from '../../calls/use-resource.js';
import { Link, withQuery } from '../../navigation.js';
import { Badge } from '../../parts/badge.js';
import { Button } from '../../parts/button.js';
import { Dialog, Field, FormButton } from '../../parts/dialog.js';
import { Facts } from '../../parts/page.js';
import { Loaded } from '../../parts/states.js';
import { Text } from '../../parts/text.js';
import { Time } from '../../parts/time.js';
import { RequestView } from '../executions/request-view.js';

const INPUT_NAMES: Record<Approval['otherInputs'][number], string> = {
  code: 'code',
  args: 'further arguments',
  checker: 'a checker',
  files: 'files',
  stdin: 'standard input',
  snapshot: "a snapshot's files",
  secrets: 'secrets',
  terminal: 'whatever is typed in its terminal',
};

function RequestDialog({ id, onClose }: { id: string; onClose(): void }): VNode {
  const request = useResource([id], (signal) =>
    call<ExecutionRequest>('GET', `/v1/admin/approvals/${id}/request`, { signal }),
  );
  return (
    <Dialog title="The whole request" isWide onClose={onClose}>
      <Loaded resource={request}>{(data) => <RequestView request={data} isForApproval />}</Loaded>
    </Dialog>
  );
}

/** Each list is quoted as a command is, so that no two lists look the same. */
function Question({ approval }: { approval: Approval }): VNode {
  const { commands, hosts, rules, template, cwd, env, otherInputs, executionId, sandboxId, keyName } = approval;
  const variables = Object.entries(env).map(([name, value]) => `${formatArgv([name])}=${formatArgv([value])}`);
  const source = executionId ? `/executions/${executionId}` : `/sandboxes/${sandboxId}`;
  const facts = {
    Hosts: hosts.length > 0 ? <code class="exact">{formatArgv(hosts)}</code> : null,
    Folder: cwd === null ? null : <code class="exact">{formatArgv([cwd])}</code>,
    Variables: variables.length > 0 ? <code class="exact">{variables.join('\n')}</code> : null,
    'It also gets':
      otherInputs.length > 0 ? (
        <strong class="caution">{otherInputs.map((name) => INPUT_NAMES[name]).join(', ')}</strong>
      ) : null,
    'Ask rules': <code class="exact">{formatArgv(rules)}</code>,
    Template: <Text value={template} />,
    [executionId ? 'Execution' : 'Sandbox']: (
      <Link to={withQuery(source, { key: keyName })} class="mono">
        {executionId ?? sandboxId}
      </Link>
    ),
  };
  return (
    <>
      {commands.length > 0 && (
        <div class="commands">
          {commands.map((argv, index) => (
            <pre key={index} class="exact">
              {formatArgv(argv)}
            </pre>
          ))}
        </div>
      )}
      <Facts facts={facts} />
    </>
  );
}

function describeAnswer({ status, answeredBy, reason }: Approval): string {
  if (status === 'expired') return 'Nobody answered in time, which counts as a denial.';
  if (status === 'withdrawn') return 'The caller stopped waiting.';
  const answer = `${status === 'approved' ? 'Approved' : 'Denied'} by ${answeredBy ?? 'the command line'}`;
  return reason ? `${answer}: ${reason}` : `${answer}.`;
}

function StatusLine({ approval }: { approval: Approval }): VNode {
  const { isAdmin, keyName } = currentSession();
  if (approval.status !== 'pending') return <Text value={describeAnswer(approval)} />;
  return (
    <>
      {!isAdmin && 'An admin must answer. '}
      {isAdmin && approval.keyName === keyName && "A key can't approve its own request. "}
      With no answer, it is denied <Time at={approval.expiresAt} />.
    </>
  );
}

interface ApprovalCardProps {
  approval: Approval;
  onAnswer(answered: Approval): void;
}

export function ApprovalCard({ approval, onAnswer }: ApprovalCardProps): VNode {
  const { id, keyName, status, executionId, commands } = approval;
  const session = currentSession();
  const [showsRequest, setShowsRequest] = useState(false);
  const isClosed = status !== 'pending';
  const answer = async (verb: 'approve' | 'deny', body?: object): Promise<void> =>
    onAnswer(await call<Approval>('POST', `/v1/admin/approvals/${id}/${verb}`, { body }));
  return (
    <article class="card approval" aria-label={id}>
      <header>
        <h2>
          {keyName} asks to {commands.length > 0 ? 'run a command' : 'reach a host'}
        </h2>
        <span class="muted grow">
          <Time at={approval.createdAt} />
        </span>
        <Badge status={status} />
      </header>
      <Question approval={approval} />
      <footer>
        <p class="muted status-line" aria-live={isClosed ? 'polite' : undefined}>
          <StatusLine approval={approval} />
        </p>
        {session.isAdmin && (
          <div class="row">
            {executionId && (
              <Button icon={FileSearch} onClick={() => setShowsRequest(true)}>
                Whole request
              </Button>
            )}
            <FormButton
              button={{ kind: 'danger', icon: X, isDisabled: isClosed, children: 'Deny' }}
              title={`Deny this request of ${keyName}?`}
              submitLabel="Deny it"
              isDangerous
              onSubmit={(field) => answer('deny', { reason: field('reason') })}
            >
              <Field label="Reason" help="This is optional. The caller, and so the model, is told it.">
                <input type="text" name="reason" maxLength={500} autocomplete="off" />
              </Field>
            </FormButton>
            <Button
              kind="primary"
              icon={Check}
              isDisabled={isClosed || keyName === session.keyName}
              onClick={() => answer('approve')}
            >
              Approve
            </Button>
          </div>
        )}
      </footer>
      {showsRequest && <RequestDialog id={id} onClose={() => setShowsRequest(false)} />}
    </article>
  );
}

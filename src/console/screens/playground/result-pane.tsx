// The playground's right half: the latest result, or the call as code.
import type { VNode } from 'preact';
import { currentSession } from '../../calls/session.js';
import { formatBytes, formatMs } from '../../format.js';
import { Link, queryChoice, queryValue } from '../../navigation.js';
import { Badge } from '../../parts/badge.js';
import { Tabs } from '../../parts/page.js';
import { Empty, Loaded, Notice } from '../../parts/states.js';
import { Text } from '../../parts/text.js';
import { TextBlock } from '../../parts/text-block.js';
import { CancelButton } from '../executions/actions.js';
import { executionLink } from '../executions/execution-table.js';
import { Output } from '../executions/output.js';
import { useExecution } from '../executions/use-execution.js';
import { type Draft, toRequest } from './draft.js';
import { SNIPPET_KINDS, type SnippetKind, toSnippet } from './snippets.js';

export const BAD_FIELDS_MESSAGE = 'The other fields must be one JSON object, such as {"limits": {"timeoutMs": 2000}}.';
const LABELS = { result: 'Result', curl: 'curl', python: 'Python', typescript: 'TypeScript' };
const TABS = Object.entries(LABELS).map(([name, label]) => ({ name, label }));

function Result({ id }: { id: string }): VNode {
  const resource = useExecution(id, currentSession().keyName);
  return (
    <Loaded resource={resource}>
      {(owned) => {
        const { status, timing, peakMemoryBytes, artifacts } = owned.execution;
        return (
          <>
            <div class="row" role="status">
              <Badge status={status} />
              <span class="muted grow">
                {timing && `${formatMs(timing.runMs)} · ${formatBytes(peakMemoryBytes)}`}
                {artifacts?.length ? ` · files: ${artifacts.length}` : ''}
              </span>
              <CancelButton {...owned} onChange={resource.reload} />
              <Link to={executionLink(id, owned.owner)} class="button">
                Open the execution
              </Link>
            </div>
            <Output {...owned} onEnd={resource.reload} />
          </>
        );
      }}
    </Loaded>
  );
}

function Snippet({ kind, draft }: { kind: SnippetKind; draft: Draft }): VNode {
  const request = toRequest(draft);
  if (!request) return <Notice tone="red">{BAD_FIELDS_MESSAGE}</Notice>;
  return (
    <TextBlock
      title={LABELS[kind]}
      text={toSnippet(kind, request, location.origin)}
      note="It reads the key from FUMEHOOD_API_KEY"
    />
  );
}

function Outcome({ refusal }: { refusal: string | undefined }): VNode {
  const id = queryValue('execution');
  if (refusal) {
    return (
      <Notice tone="red">
        <Text value={refusal} />
      </Notice>
    );
  }
  if (id && /^\w{1,64}$/.test(id)) return <Result key={id} id={id} />;
  return <Empty title="Nothing has run yet">Press Run, and the output appears here as it is printed.</Empty>;
}

export function ResultPane({ draft, refusal }: { draft: Draft; refusal: string | undefined }): VNode {
  const kind = queryChoice('tab', SNIPPET_KINDS);
  return (
    <div class="card result-pane">
      <Tabs tabs={TABS} current={kind ?? 'result'} />
      <div class="card-body stack">{kind ? <Snippet kind={kind} draft={draft} /> : <Outcome refusal={refusal} />}</div>
    </div>
  );
}

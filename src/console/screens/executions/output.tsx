// What an execution printed and drew, and the hints that it got.
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { CaseResult, Execution } from '../../../core/contract/execution.js';
import { decodeOutput, fromBase64 } from '../../bytes.js';
import { formatBytes, formatMs, toLabel } from '../../format.js';
import { Link, withQuery } from '../../navigation.js';
import { isPicture } from '../../parts/file-preview.js';
import { Empty, Notice } from '../../parts/states.js';
import { isOpen } from '../../parts/status-counts.js';
import { Text } from '../../parts/text.js';
import { PART_LENGTH, TextBlock } from '../../parts/text-block.js';
import { ArtifactCard } from './artifacts.js';
import { type OwnedExecution, useLiveOutput } from './use-execution.js';

const MAX_PICTURES = 6;

interface StreamProps {
  name: 'stdout' | 'stderr';
  of: Execution | CaseResult;
  encoding: Execution['outputEncoding'];
}

export function Stream({ name, of, encoding }: StreamProps): VNode | null {
  const stored = of[name] ?? '';
  const text = useMemo(() => decodeOutput(stored, encoding), [stored, encoding]);
  if (!text) return null;
  const size = formatBytes(of[`${name}Bytes`]);
  return (
    <TextBlock
      title={name}
      text={text}
      note={of[`${name}Truncated`] ? `${size} written, and only the start and the end kept` : size}
      fileName={`${name}.txt`}
      original={encoding === 'base64' ? () => fromBase64(stored) : undefined}
    />
  );
}

function LiveOutput({ onEnd, ...owned }: OwnedExecution & { onEnd(): void }): VNode {
  const { status, approvalId } = owned.execution;
  const output = useLiveOutput(owned, onEnd);
  const placeholder = status === 'queued' ? 'It has not started yet.' : 'It has printed nothing yet.';
  return (
    <>
      {status === 'queued' && approvalId && (
        <Notice tone="amber">
          An ask rule matched, so it runs only once a person has agreed.{' '}
          <Link to={`/approvals/${approvalId}`}>See the approval</Link>
        </Notice>
      )}
      <TextBlock
        title="Live output"
        note={output.length >= PART_LENGTH && 'Only the latest part is shown until it ends'}
        text={output}
        placeholder={placeholder}
        followsEnd
      />
    </>
  );
}

export function Output({ execution, owner, onEnd }: OwnedExecution & { onEnd(): void }): VNode {
  if (isOpen(execution.status)) return <LiveOutput execution={execution} owner={owner} onEnd={onEnd} />;
  const { id, error, hints, compile, cases, stdout, stderr, outputEncoding } = execution;
  const pictures = execution.artifacts?.filter(({ path }) => isPicture(path)).slice(0, MAX_PICTURES) ?? [];
  const tabLink = (tab: string): string => withQuery(`/executions/${id}`, { key: owner, tab });
  const isSilent = !stdout && !stderr && !compile?.output && !error && !cases && pictures.length === 0;
  return (
    <>
      {error && (
        <Notice tone="red">
          <strong>{toLabel(error.code)}.</strong> <Text value={error.message} keepsLines />
        </Notice>
      )}
      {hints?.map(({ code, message }) => (
        <Notice key={code} tone="amber">
          <strong>{toLabel(code)}.</strong> <Text value={message} />{' '}
          {code === 'egress_denied' && <Link to={tabLink('network')}>See what was denied</Link>}
        </Notice>
      ))}
      {cases && (
        <Notice tone="blue">
          {cases.filter(({ status }) => status === 'succeeded').length} of {cases.length} cases succeeded.{' '}
          <Link to={tabLink('cases')}>See each one's output</Link>
        </Notice>
      )}
      {compile?.output && <TextBlock title="Compiler" text={compile.output} note={formatMs(compile.durationMs)} />}
      <Stream name="stdout" of={execution} encoding={outputEncoding} />
      <Stream name="stderr" of={execution} encoding={outputEncoding} />
      {pictures.length > 0 && (
        <div class="gallery">
          {pictures.map((artifact) => (
            <ArtifactCard key={artifact.path} artifact={artifact} />
          ))}
        </div>
      )}
      {isSilent && <Empty title="No output">The program printed nothing on stdout or stderr.</Empty>}
    </>
  );
}

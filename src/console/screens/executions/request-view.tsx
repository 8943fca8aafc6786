// Shows all of a request: its code, its files, its input and every other field.
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { ExecutionRequest } from '../../../core/contract/request.js';
import { formatArgv, toVisibleText } from '../../../core/system/visible-text.js';
import { decodeOutput, fromBase64 } from '../../bytes.js';
import { CopyButton } from '../../parts/button.js';
import { Editor } from '../../parts/lazy.js';
import { usePageOf } from '../../parts/stepper.js';
import { TextBlock } from '../../parts/text-block.js';

const FILES_PER_PAGE = 5;

type RequestFile = NonNullable<ExecutionRequest['files']>[number];

function FileBlock({ path, content, encoding, executable }: RequestFile): VNode {
  const text = useMemo(() => decodeOutput(content, encoding), [content, encoding]);
  return (
    <TextBlock
      title={toVisibleText(path)}
      text={text}
      note={executable ? 'An executable file' : 'A file'}
      fileName={path}
      original={encoding === 'base64' ? () => fromBase64(content) : undefined}
    />
  );
}

/** With `isForApproval` the code is plain text, which escapes more than the editor does, and waits for no download. */
export function RequestView({ request, isForApproval }: { request: ExecutionRequest; isForApproval?: boolean }): VNode {
  const { code, command, stdin, files } = request;
  const { shown, footer } = usePageOf(files ?? [], FILES_PER_PAGE);
  const otherFields = useMemo(
    () =>
      JSON.stringify({ ...request, code: undefined, command: undefined, stdin: undefined, files: undefined }, null, 2),
    [request],
  );
  const input = useMemo(() => stdin && decodeOutput(stdin, request.stdinEncoding), [request]);
  return (
    <>
      {command && <TextBlock title="Command" text={formatArgv(command)} />}
      {code && isForApproval && <TextBlock title="Code" text={code} note={request.language} />}
      {code && !isForApproval && (
        <section class="block">
          <header>
            <h3>Code</h3>
            <span class="muted grow">{request.language}</span>
            <CopyButton text={code} what="the code" />
          </header>
          <Editor label="Code" code={code} language={request.language} />
        </section>
      )}
      {input && <TextBlock title="stdin" text={input} />}
      {shown.map((file) => (
        <FileBlock key={file.path} {...file} />
      ))}
      {footer}
      <TextBlock title="Other fields" text={otherFields} />
    </>
  );
}

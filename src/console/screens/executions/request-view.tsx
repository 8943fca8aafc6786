// Shows all of a request: its code, its files, its input and every other field.
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { ExecutionRequest } from '../../../core/contract/request.js';
import { formatArgv, toVisibleText } from '../../../core/system/visible-text.js';
import { decodeOutput, fromBase64, toText } from '../../bytes.js';
import { CopyButton } from '../../parts/button.js';
import { Editor } from '../../parts/lazy.js';
import { usePageOf } from '../../parts/stepper.js';
import { TextBlock } from '../../parts/text-block.js';

const INPUTS_PER_PAGE = 5;

interface Input {
  name: string;
  content: string;
  encoding: ExecutionRequest['stdinEncoding'];
  description?: string;
}

function InputBlock({ name, content, encoding, description }: Input): VNode {
  const text = useMemo(() => decodeOutput(content, encoding), [content, encoding]);
  const isBinary = useMemo(
    () => encoding === 'base64' && toText(fromBase64(content)) === undefined,
    [content, encoding],
  );
  return (
    <TextBlock
      title={toVisibleText(name)}
      text={text}
      note={
        <>
          {description}{' '}
          {isBinary && <strong class="caution">This is not text. Download it for its exact bytes.</strong>}
        </>
      }
      fileName={name}
      original={encoding === 'base64' ? () => fromBase64(content) : undefined}
      isExact
    />
  );
}

/** A case's input can be read among the other fields, unless it is in base64. */
function inputsOf({ stdin, stdinEncoding: encoding, files, cases }: ExecutionRequest): Input[] {
  const encodedCases = encoding === 'base64' ? (cases ?? []) : [];
  const streams = [
    { name: 'stdin', content: stdin ?? '', encoding },
    ...encodedCases.map((each, index) => ({ name: `cases[${index}].stdin`, content: each.stdin ?? '', encoding })),
  ];
  return [
    ...streams.filter(({ content }) => content !== ''),
    ...(files ?? []).map(({ path, content, encoding, executable }) => ({
      name: path,
      content,
      encoding,
      description: executable ? 'An executable file' : 'A file',
    })),
  ];
}

/** With `isForApproval` the code is plain text, which escapes more than the editor does, and waits for no download. */
export function RequestView({ request, isForApproval }: { request: ExecutionRequest; isForApproval?: boolean }): VNode {
  const { code, command } = request;
  const inputs = useMemo(() => inputsOf(request), [request]);
  const { shown, footer } = usePageOf(inputs, INPUTS_PER_PAGE);
  const otherFields = useMemo(
    () =>
      JSON.stringify({ ...request, code: undefined, command: undefined, stdin: undefined, files: undefined }, null, 2),
    [request],
  );
  return (
    <>
      {command && <TextBlock title="Command" text={formatArgv(command)} isExact />}
      {code && isForApproval && <TextBlock title="Code" text={code} note={request.language} isExact />}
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
      {shown.map((input) => (
        <InputBlock key={inputs.indexOf(input)} {...input} />
      ))}
      {footer}
      <TextBlock title="Other fields" text={otherFields} isExact />
    </>
  );
}

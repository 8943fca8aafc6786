// An editor that runs code as the signed-in key, and shows the same call in three languages.
import { Eraser, Play } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { call } from '../../calls/call.js';
import { currentSession, isAnotherKey } from '../../calls/session.js';
import { useResource } from '../../calls/use-resource.js';
import { here, navigate } from '../../navigation.js';
import { Button } from '../../parts/button.js';
import { Field } from '../../parts/dialog.js';
import { Editor } from '../../parts/lazy.js';
import { Page } from '../../parts/page.js';
import { messageOf, Notice } from '../../parts/states.js';
import { submitExecution } from '../executions/actions.js';
import { changeDraft, changeLanguage, currentDraft, type Draft, resetDraft, toRequest } from './draft.js';
import { BAD_FIELDS_MESSAGE, ResultPane } from './result-pane.js';

interface Languages {
  languages: { name: string; version: string }[];
  installable: { name: string }[];
}

function LanguageSelect({ draft }: { draft: Draft }): VNode {
  const { data } = useResource([], (signal) => call<Languages>('GET', '/v1/languages', { signal }));
  const ready = data?.languages ?? [];
  const installable = data?.installable ?? [];
  const isListed = [...ready, ...installable].some(({ name }) => name === draft.language);
  return (
    <select
      aria-label="Language"
      value={draft.language}
      onChange={(event) => changeLanguage(event.currentTarget.value)}
    >
      {!isListed && <option value={draft.language}>{draft.language}</option>}
      {ready.map(({ name, version }) => (
        <option key={name} value={name}>
          {name} {version}
        </option>
      ))}
      {installable.length > 0 && (
        <optgroup label="Built at the first run">
          {installable.map(({ name }) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </optgroup>
      )}
    </select>
  );
}

function Inputs({ draft }: { draft: Draft }): VNode {
  const bind = (name: 'stdin' | 'hosts' | 'artifacts' | 'otherFields'): object => ({
    class: 'mono',
    spellcheck: false,
    value: draft[name],
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => changeDraft({ [name]: currentTarget.value }),
  });
  return (
    <div class="card-body playground-inputs">
      <Field label="Files to bring back">
        <input type="text" placeholder="*.png, report.html" {...bind('artifacts')} />
      </Field>
      <Field label="Hosts to reach">
        <input type="text" placeholder="pypi.org" {...bind('hosts')} />
      </Field>
      <Field label="Standard input">
        <textarea rows={3} {...bind('stdin')} />
      </Field>
      <Field label="Other fields, as JSON">
        <textarea rows={3} placeholder='{"limits": {"timeoutMs": 2000}}' {...bind('otherFields')} />
      </Field>
    </div>
  );
}

export function PlaygroundScreen(): VNode {
  const { keyName } = currentSession();
  const draft = currentDraft();
  const [refusal, setRefusal] = useState<string | undefined>(undefined);
  const [isBusy, setBusy] = useState(false);

  const run = async (): Promise<void> => {
    if (isBusy) return;
    setBusy(true);
    let execution: string | undefined;
    try {
      const request = toRequest(currentDraft());
      if (!request) throw new Error(BAD_FIELDS_MESSAGE);
      execution = await submitExecution(request);
      setRefusal(undefined);
    } catch (error) {
      setRefusal(messageOf(error));
    }
    setBusy(false);
    if (location.pathname.includes('/playground')) navigate(here({ execution, tab: undefined }), { replace: true });
  };
  const submit = (event: Event): void => {
    event.preventDefault();
    void run();
  };
  const runOnShortcut = (event: KeyboardEvent): void => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) submit(event);
  };

  return (
    <Page title="Playground" about={`Code runs as ${keyName}, under that key's policy, in a new container each time`}>
      {isAnotherKey(draft.author) && (
        <Notice tone="amber">
          This began as a request of <strong>{draft.author}</strong>. Read it, with its other fields, before you run it
          as {keyName}.
        </Notice>
      )}
      <div class="halves playground">
        <form class="card" onSubmit={submit} onKeyDown={runOnShortcut}>
          <header>
            <LanguageSelect draft={draft} />
            <small class="muted grow shortcuts">Esc, then Tab, leaves the editor</small>
            <Button kind="quiet" icon={Eraser} label="Start over" onClick={resetDraft} />
            <button
              type="submit"
              class="button primary"
              aria-busy={isBusy}
              aria-keyshortcuts="Control+Enter Meta+Enter"
            >
              <Play />
              Run
              <span class="keys" aria-hidden="true">
                {navigator.userAgent.includes('Mac') ? '⌘' : 'Ctrl'} Enter
              </span>
            </button>
          </header>
          <div class="playground-editor">
            <Editor
              label="Code"
              code={draft.code}
              language={draft.language}
              onChange={(code) => changeDraft({ code })}
            />
          </div>
          <Inputs draft={draft} />
        </form>
        <ResultPane draft={draft} refusal={refusal} />
      </div>
    </Page>
  );
}

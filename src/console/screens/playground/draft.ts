// What is typed in the playground. It stays in this page's memory, and goes into no URL and no storage.
import { signal } from '@preact/signals';
import type { ExecutionRequest } from '../../../core/contract/request.js';
import { currentSession } from '../../calls/session.js';
import { navigate } from '../../navigation.js';
import { exampleFor } from './examples.js';

export interface Draft {
  language: string;
  code: string;
  stdin: string;
  /** These two are lists with commas. */
  hosts: string;
  artifacts: string;
  /** This is a JSON object with any further fields of a request. */
  otherFields: string;
  /** This is the key whose request the draft began as. */
  author?: string;
}

const stored = signal<{ keyName: string; draft: Draft } | undefined>(undefined);

export function blankDraft(language: string): Draft {
  return { language, code: exampleFor(language), stdin: '', hosts: '', artifacts: '', otherFields: '' };
}

/** Another key may sign in on the same page, and must not find this one's draft. */
export function currentDraft(): Draft {
  return stored.value?.keyName === currentSession().keyName ? stored.value.draft : blankDraft('python');
}

export function changeDraft(changes: Partial<Draft>): void {
  stored.value = { keyName: currentSession().keyName, draft: { ...currentDraft(), ...changes } };
}

export function openInPlayground(
  { language, code, stdin, keepRequest: _, ...others }: ExecutionRequest,
  author: string,
): void {
  changeDraft({
    ...blankDraft(language ?? 'python'),
    code: code ?? '',
    stdin: stdin ?? '',
    otherFields: JSON.stringify(others, null, 2),
    author,
  });
  navigate('/playground');
}

export function resetDraft(): void {
  changeDraft({ ...blankDraft(currentDraft().language), author: undefined });
}

/** A kept request names the template of its language, which need not have the new one. */
export function changeLanguage(language: string): void {
  const draft = currentDraft();
  const isUntouched = draft.code === exampleFor(draft.language) || draft.code.trim() === '';
  const { template, ...others } = parseOtherFields(draft.otherFields) ?? {};
  changeDraft({
    language,
    code: isUntouched ? exampleFor(language) : draft.code,
    otherFields: template && draft.author ? JSON.stringify(others, null, 2) : draft.otherFields,
  });
}

function splitList(text: string): string[] {
  // A comma inside braces belongs to a glob, as in *.{png,svg}.
  return (text.match(/(?:\{[^{}]*\}|[^,])+/g) ?? []).map((item) => item.trim()).filter(Boolean);
}

function parseOtherFields(text: string): ExecutionRequest | undefined {
  try {
    const value: unknown = JSON.parse(text.trim() || '{}');
    return typeof value === 'object' && value !== null && !Array.isArray(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Returns undefined if the other fields are no JSON object. The api checks all else. */
export function toRequest({
  language,
  code,
  stdin,
  hosts,
  artifacts,
  otherFields,
}: Draft): ExecutionRequest | undefined {
  const others = parseOtherFields(otherFields);
  if (!others) return undefined;
  const request: ExecutionRequest = { ...others, language, code };
  if (stdin) request.stdin = stdin;
  if (hosts.trim()) request.network = { ...others.network, allow: splitList(hosts) };
  if (artifacts.trim()) request.artifacts = splitList(artifacts);
  return request;
}

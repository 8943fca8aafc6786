// Short notices that float over the page, so that they move nothing.
import { signal } from '@preact/signals';
import { CircleAlert, CircleCheck } from 'lucide-preact';
import type { VNode } from 'preact';
import { messageOf } from '../parts/states.js';
import { Text } from '../parts/text.js';

const MAX_TOASTS = 3;
const SHOWN_MS = { done: 4000, failed: 12_000 };

interface Toast {
  id: number;
  kind: keyof typeof SHOWN_MS;
  message: string;
}

const toasts = signal<readonly Toast[]>([]);
let lastId = 0;

export function toast(message: string, kind: Toast['kind'] = 'done'): void {
  const id = ++lastId;
  toasts.value = [...toasts.value, { id, kind, message }].slice(-MAX_TOASTS);
  setTimeout(() => {
    toasts.value = toasts.value.filter((each) => each.id !== id);
  }, SHOWN_MS[kind]);
}

export function toastFailure(error: unknown): void {
  toast(messageOf(error), 'failed');
}

export function Toasts(): VNode {
  return (
    <div class="toasts" aria-live="polite">
      {toasts.value.map(({ id, kind, message }) => (
        <div key={id} class={`toast ${kind}`}>
          {kind === 'done' ? <CircleCheck /> : <CircleAlert />}
          <Text value={message} />
        </div>
      ))}
    </div>
  );
}

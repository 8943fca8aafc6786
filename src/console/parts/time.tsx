import { signal } from '@preact/signals';
import type { VNode } from 'preact';
import { formatFromNow, NO_VALUE } from '../format.js';

const TICK_MS = 1000;
const EXACT_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'long' });
const BRIEF_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

const now = signal(Date.now());
setInterval(() => {
  now.value = Date.now();
}, TICK_MS);

/** Shows how far off a time is. The time itself is in the tooltip. */
export function Time({ at }: { at: string | null | undefined }): VNode {
  if (!at) return <span class="muted">{NO_VALUE}</span>;
  return (
    <time dateTime={at} title={EXACT_FORMAT.format(new Date(at))}>
      {formatFromNow(Date.parse(at) - Math.max(now.value, Date.now()))}
    </time>
  );
}

export function ExactTime({ at }: { at: string }): VNode {
  return (
    <time dateTime={at} title={at}>
      {BRIEF_FORMAT.format(new Date(at))}
    </time>
  );
}

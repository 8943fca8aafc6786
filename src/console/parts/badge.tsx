// Gives each status of anything one colour, in badges and in charts.
import type { VNode } from 'preact';
import { toLabel } from '../format.js';

/** These suit both themes. A canvas can't read the style sheet's colours. */
export const COLORS = {
  green: '#10b981',
  red: '#ef4444',
  amber: '#eab308',
  orange: '#f97316',
  purple: '#a855f7',
  pink: '#ec4899',
  blue: '#3b82f6',
  teal: '#14b8a6',
  gray: '#9ca3af',
} as const;
export type Tone = keyof typeof COLORS;

const STATUSES_BY_TONE: Partial<Record<Tone, readonly string[]>> = {
  green: ['succeeded', 'passed', 'ended', 'ready', 'approved', 'allowed', 'active'],
  red: ['failed', 'error', 'denied', 'not_ready', 'refusal'],
  amber: ['wrong_output', 'pending', 'paused', 'needs_approval', 'approval'],
  orange: ['timed_out'],
  purple: ['out_of_memory', 'admin'],
  pink: ['compile_error'],
  blue: ['running', 'building', 'administration'],
};

export function toneOf(status: string): Tone {
  return (Object.keys(COLORS) as Tone[]).find((tone) => STATUSES_BY_TONE[tone]?.includes(status)) ?? 'gray';
}

export function Badge({ status }: { status: string }): VNode {
  return <span class={`badge ${toneOf(status)}`}>{toLabel(status)}</span>;
}

// The URL is the console's state: which screen, which filters, which tab. So every view can be shared.
import { signal } from '@preact/signals';
import type { ComponentChildren, VNode } from 'preact';
import { CONSOLE_PATH } from '../core/contract/console.js';

/** A parameter that is empty, null or undefined is left out. */
export type Query = Record<string, string | number | null | undefined>;

export const currentUrl = signal(new URL(location.href));

addEventListener('popstate', () => {
  currentUrl.value = new URL(location.href);
});

export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null && value !== '');
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return search ? `${path}?${search}` : path;
}

function currentPath(): string {
  return currentUrl.value.pathname.slice(CONSOLE_PATH.length);
}

export function pathParts(): string[] {
  return currentPath().split('/').filter(Boolean);
}

export function queryValue(name: string): string | undefined {
  return currentUrl.value.searchParams.get(name) || undefined;
}

/** Returns the parameter if it is one of `choices`. */
export function queryChoice<T extends string>(name: string, choices: readonly T[]): T | undefined {
  return choices.find((choice) => choice === queryValue(name));
}

/** Returns the present path and query, with these changes. */
export function here(changes: Query): string {
  return withQuery(currentPath(), { ...Object.fromEntries(currentUrl.value.searchParams), ...changes });
}

/** `to` is a path within the console. */
export function navigate(to: string, { replace = false }: { replace?: boolean } = {}): void {
  history[replace ? 'replaceState' : 'pushState'](null, '', CONSOLE_PATH + to);
  currentUrl.value = new URL(location.href);
}

/** A changed filter starts again from the first page. */
export function setFilters(changes: Query): void {
  navigate(here({ ...changes, cursor: undefined }));
}

interface LinkProps {
  to: string;
  class?: string;
  isCurrent?: boolean;
  children: ComponentChildren;
}

export function Link({ to, class: className, isCurrent, children }: LinkProps): VNode {
  const follow = (event: MouseEvent): void => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(to);
  };
  return (
    <a href={CONSOLE_PATH + to} class={className} aria-current={isCurrent ? 'page' : undefined} onClick={follow}>
      {children}
    </a>
  );
}

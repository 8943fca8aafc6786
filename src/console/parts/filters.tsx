// The controls above a list. Each keeps its value in the URL.

import { RefreshCw } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import type { Key } from '../../core/contract/admin/keys.js';
import { KEY_NAME_PATTERN } from '../../core/contract/shared-rules.js';
import { collectPages, getPage } from '../calls/call.js';
import { currentSession } from '../calls/session.js';
import { useResource } from '../calls/use-resource.js';
import { toLabel } from '../format.js';
import { queryValue, setFilters } from '../navigation.js';
import { Button } from './button.js';
import { DateFilter } from './date-filter.js';

/** Returns the key that the URL names. An ordinary key sees only its own things, whatever a link says. */
export function chosenKey(): string | undefined {
  const name = queryValue('key');
  return currentSession().isAdmin && name && KEY_NAME_PATTERN.test(name) ? name : undefined;
}

export async function loadKeys(signal: AbortSignal): Promise<Key[]> {
  const { items } = await collectPages((cursor) =>
    getPage<Key>('/v1/admin/keys', 'keys', { query: { cursor }, signal }),
  );
  return items;
}

export function Filters({ onRefresh, children }: { onRefresh(): void; children: ComponentChildren }): VNode {
  return (
    <div class="filters">
      {children}
      <span class="grow" />
      <Button icon={RefreshCw} label="Refresh" onClick={onRefresh} />
    </div>
  );
}

interface ChoiceFilterProps {
  name: string;
  label: string;
  /** This names the choice that sets no filter. */
  all: string;
  choices: readonly string[];
  labelOf?(choice: string): string;
}

export function ChoiceFilter({ name, label, all, choices, labelOf = toLabel }: ChoiceFilterProps): VNode {
  const value = queryValue(name) ?? '';
  const options = !value || choices.includes(value) ? choices : [...choices, value];
  return (
    <select aria-label={label} value={value} onChange={(event) => setFilters({ [name]: event.currentTarget.value })}>
      <option value="">{all}</option>
      {options.map((choice) => (
        <option key={choice} value={choice}>
          {labelOf(choice)}
        </option>
      ))}
    </select>
  );
}

/** Some lists exist only for one key at a time. With `isOneAtATime`, choosing none means the admin's own. */
export function KeyFilter({ isOneAtATime }: { isOneAtATime?: boolean }): VNode | null {
  const { isAdmin, keyName } = currentSession();
  const { data: keys = [] } = useResource([], async (signal) => (isAdmin ? loadKeys(signal) : []));
  if (!isAdmin) return null;
  const names = keys.map(({ name }) => name).filter((name) => !isOneAtATime || name !== keyName);
  const all = isOneAtATime ? `${keyName} (you)` : 'All keys';
  return <ChoiceFilter name="key" label="Key" all={all} choices={names} labelOf={String} />;
}

/** Writes a time as a datetime-local input takes it. */
export function toLocalInput(at: string | null | undefined): string {
  const date = new Date(at ?? Number.NaN);
  if (Number.isNaN(date.getTime())) return '';
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export function fromLocalInput(text: string): string | null {
  return Number.isNaN(Date.parse(text)) ? null : new Date(text).toISOString();
}

/** The URL has the time in UTC, so that a link means the same in every zone. */
function TimeFilter({ name, label }: { name: string; label: string }): VNode {
  return (
    <DateFilter
      label={label}
      type="datetime-local"
      value={toLocalInput(queryValue(name))}
      onChange={(text) => setFilters({ [name]: fromLocalInput(text) })}
    />
  );
}

export function TimeFilters(): VNode {
  return (
    <>
      <TimeFilter name="since" label="From" />
      <TimeFilter name="until" label="To" />
    </>
  );
}

// A list of executions with its filters, for single ones and for a batch's.

import { X } from 'lucide-preact';
import type { VNode } from 'preact';
import type { Language } from '../../../client/types.js';
import type { ExecutionSummary } from '../../../core/contract/execution.js';
import { EXECUTION_ID_PATTERN } from '../../../core/contract/shared-rules.js';
import { call, getPage, scopedPath } from '../../calls/call.js';
import { currentSession } from '../../calls/session.js';
import { PAGE_SIZE, useList } from '../../calls/use-list.js';
import { useResource } from '../../calls/use-resource.js';
import { formatBytes, formatMs, NO_VALUE } from '../../format.js';
import { currentUrl, Link, navigate, setFilters, withQuery } from '../../navigation.js';
import { Badge } from '../../parts/badge.js';
import { Button } from '../../parts/button.js';
import { ChoiceFilter, chosenKey, Filters, KeyFilter, TimeFilters } from '../../parts/filters.js';
import { BriefMetadata } from '../../parts/metadata.js';
import { Empty } from '../../parts/states.js';
import { STATUSES } from '../../parts/status-counts.js';
import { type Column, ListTable } from '../../parts/table.js';
import { Text } from '../../parts/text.js';
import { Time } from '../../parts/time.js';

const METADATA_PREFIX = 'metadata.';
const FILTER_NAME = /^(status|language|since|until|metadata\..+)$/s;
const SEARCH_PATTERN = `\\s*${EXECUTION_ID_PATTERN.source.slice(1, -1)}\\s*|[^=]+=.+`;

type Row = ExecutionSummary & { keyName?: string };

export function executionLink(id: string, key: string | undefined): string {
  return withQuery(`/executions/${id}`, { key });
}

function Search({ pairs }: { pairs: [string, string][] }): VNode {
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    const input = event.currentTarget instanceof HTMLFormElement ? event.currentTarget.querySelector('input') : null;
    if (!input) return;
    const text = input.value.trim();
    const [name, ...value] = text.split('=');
    input.value = '';
    if (EXECUTION_ID_PATTERN.test(text)) navigate(executionLink(text, undefined));
    else setFilters({ [METADATA_PREFIX + name]: value.join('=') });
  };
  return (
    <>
      <form onSubmit={submit}>
        <input
          type="search"
          aria-label="Metadata or id"
          placeholder="name=value, or an id"
          title="Give a pair of metadata as name=value, or an execution's whole id."
          pattern={SEARCH_PATTERN}
          required
        />
      </form>
      {pairs.map(([name, value]) => (
        <span key={name} class="chip removable">
          <Text value={`${name.slice(METADATA_PREFIX.length)}=${value}`} maxLength={48} />
          <Button kind="quiet" icon={X} label="Remove this filter" onClick={() => setFilters({ [name]: undefined })} />
        </span>
      ))}
    </>
  );
}

function LanguageFilter(): VNode {
  const { data } = useResource([], (signal) => call<{ languages: Language[] }>('GET', '/v1/languages', { signal }));
  const names = data?.languages.map(({ name }) => name) ?? [];
  return <ChoiceFilter name="language" label="Language" all="All languages" choices={names} labelOf={String} />;
}

function columnsFor(isBatch: boolean): Column<Row>[] {
  return [
    { header: 'Execution', class: 'mono id', cell: ({ id, index }) => (isBatch ? `#${index}` : id) },
    { header: 'Status', cell: ({ status }) => <Badge status={status} /> },
    { header: 'Key', class: 'minor', isHidden: isBatch || !currentSession().isAdmin, cell: ({ keyName }) => keyName },
    { header: 'Language', class: 'minor', cell: ({ language }) => language ?? NO_VALUE },
    { header: 'Metadata', class: 'minor wide', cell: ({ metadata }) => <BriefMetadata pairs={metadata} /> },
    { header: 'Run time', class: 'number minor', cell: ({ timing }) => formatMs(timing?.runMs) },
    { header: 'Memory', class: 'number minor', cell: ({ peakMemoryBytes }) => formatBytes(peakMemoryBytes) },
    { header: 'Created', class: 'number muted', cell: ({ createdAt }) => <Time at={createdAt} /> },
  ];
}

export function ExecutionTable({ batch }: { batch?: { id: string; isRunning: boolean } }): VNode {
  const key = chosenKey();
  const filters = [...currentUrl.value.searchParams].filter(([name]) => FILTER_NAME.test(name));
  // These filters have no index, so one call may read many thousands of records.
  const isSearch = filters.some(([name]) => name === 'language' || name.startsWith(METADATA_PREFIX));
  const list = useList<Row>(
    [filters, key],
    (cursor, signal) => {
      const query = { ...Object.fromEntries(filters), limit: PAGE_SIZE, cursor };
      if (batch)
        return getPage('/v1/executions', 'executions', { query: { ...query, batchId: batch.id }, owner: key, signal });
      return getPage(scopedPath('executions'), 'executions', { query: { ...query, keyName: key }, signal });
    },
    !isSearch && (batch?.isRunning ?? true),
  );
  const clearFilters = (): void => setFilters(Object.fromEntries(filters.map(([name]) => [name, undefined])));
  const empty =
    filters.length > 0 ? (
      <Empty title="No execution matches">
        <Button onClick={clearFilters}>Clear the filters</Button>
      </Empty>
    ) : (
      <Empty title="No executions">
        A result is kept for an hour, unless its request says otherwise. Run some code in the{' '}
        <Link to="/playground">playground</Link>.
      </Empty>
    );
  return (
    <>
      <Filters onRefresh={list.reload}>
        <Search pairs={filters.filter(([name]) => name.startsWith(METADATA_PREFIX))} />
        {!batch && <KeyFilter />}
        <ChoiceFilter name="status" label="Status" all="All statuses" choices={STATUSES} />
        <LanguageFilter />
        {!batch && <TimeFilters />}
      </Filters>
      <ListTable
        list={list}
        columns={columnsFor(batch !== undefined)}
        keyOf={({ id }) => id}
        linkOf={({ id, keyName }) => executionLink(id, keyName ?? key)}
        empty={empty}
      />
    </>
  );
}

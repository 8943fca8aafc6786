// The lists of sandboxes and of snapshots.
import { Plus } from 'lucide-preact';
import type { VNode } from 'preact';
import type { AdminSandbox } from '../../../core/contract/admin/work.js';
import type { SandboxHandle, SandboxInfo } from '../../../core/contract/e2b/control-replies.js';
import { call, getE2bPage, getPage, type ListPage } from '../../calls/call.js';
import { currentSession } from '../../calls/session.js';
import { PAGE_SIZE, useList } from '../../calls/use-list.js';
import { useResource } from '../../calls/use-resource.js';
import { formatMb } from '../../format.js';
import { navigate, type Query, queryChoice, queryValue, withQuery } from '../../navigation.js';
import { Badge } from '../../parts/badge.js';
import { Field, type FieldReader, FormButton } from '../../parts/dialog.js';
import { ChoiceFilter, chosenKey, Filters, KeyFilter } from '../../parts/filters.js';
import { BriefMetadata } from '../../parts/metadata.js';
import { Page, Tabs } from '../../parts/page.js';
import { Empty } from '../../parts/states.js';
import { type Column, ListTable } from '../../parts/table.js';
import { Text } from '../../parts/text.js';
import { Time } from '../../parts/time.js';
import { Snapshots } from './snapshots.js';

type Row = Omit<AdminSandbox, 'worker'>;

const TABS = [
  { name: 'sandboxes', label: 'Sandboxes' },
  { name: 'snapshots', label: 'Snapshots' },
];

function sandboxLink(id: string, key: string): string {
  return withQuery(`/sandboxes/${id}`, { key });
}

async function loadSandboxes(filters: Query, cursor: string | undefined, signal: AbortSignal): Promise<ListPage<Row>> {
  const { isAdmin, keyName } = currentSession();
  const query = { ...filters, limit: PAGE_SIZE };
  if (isAdmin) return getPage('/v1/admin/sandboxes', 'sandboxes', { query: { ...query, cursor }, signal });
  const page = await getE2bPage<SandboxInfo>('/v2/sandboxes', { query: { ...query, nextToken: cursor }, signal });
  const items = page.items.map(
    (info): Row => ({
      ...info,
      id: info.sandboxID,
      keyName,
      template: info.alias,
      cpus: info.cpuCount,
      memoryMb: info.memoryMB,
    }),
  );
  return { ...page, items };
}

function TemplateField(): VNode {
  const { data } = useResource([], (signal) =>
    call<{ templates: { name: string }[] }>('GET', '/v1/templates', { signal }),
  );
  return (
    <>
      <Field label="Template or snapshot">
        <input type="text" name="template" defaultValue="base" list="template-names" autocomplete="off" required />
      </Field>
      <datalist id="template-names">
        {data?.templates.map(({ name }) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </>
  );
}

function CreateButton(): VNode {
  const { keyName } = currentSession();
  const create = async (field: FieldReader): Promise<void> => {
    const body = { templateID: field('template'), timeout: Number(field('minutes')) * 60 };
    navigate(sandboxLink((await call<SandboxHandle>('POST', '/v2/sandboxes', { body })).sandboxID, keyName));
  };
  return (
    <FormButton
      button={{ kind: 'primary', icon: Plus, children: 'New sandbox' }}
      title={`New sandbox for ${keyName}`}
      submitLabel="Create"
      onSubmit={create}
    >
      <TemplateField />
      <Field label="Minutes until it ends">
        <input type="number" name="minutes" min={1} defaultValue="15" required />
      </Field>
    </FormButton>
  );
}

function SandboxTable(): VNode {
  const filters = { keyName: chosenKey(), state: queryValue('state') };
  const list = useList([filters], (cursor, signal) => loadSandboxes(filters, cursor, signal));
  const columns: Column<Row>[] = [
    { header: 'Sandbox', class: 'mono id', cell: ({ id }) => id },
    { header: 'State', cell: ({ state }) => <Badge status={state} /> },
    { header: 'Key', class: 'minor', isHidden: !currentSession().isAdmin, cell: ({ keyName }) => keyName },
    { header: 'Template', class: 'minor', cell: ({ template }) => <Text value={template} maxLength={40} /> },
    { header: 'Metadata', class: 'minor wide', cell: ({ metadata }) => <BriefMetadata pairs={metadata} /> },
    { header: 'Size', class: 'minor number', cell: ({ cpus, memoryMb }) => `${cpus} CPU, ${formatMb(memoryMb)}` },
    { header: 'Started', class: 'minor number muted', cell: ({ startedAt }) => <Time at={startedAt} /> },
    { header: 'Timeout', class: 'number muted', cell: ({ endAt }) => <Time at={endAt} /> },
  ];
  return (
    <>
      <Filters onRefresh={list.reload}>
        <KeyFilter />
        <ChoiceFilter name="state" label="State" all="Running and paused" choices={['running', 'paused']} />
      </Filters>
      <ListTable
        list={list}
        columns={columns}
        keyOf={({ id }) => id}
        linkOf={({ id, keyName }) => sandboxLink(id, keyName)}
        empty={
          <Empty title="No sandboxes">
            Make one with the button above, or with <code>Sandbox.create()</code> in E2B's SDK.
          </Empty>
        }
      />
    </>
  );
}

export function SandboxesScreen(): VNode {
  const tab = queryChoice('tab', ['snapshots']) ?? 'sandboxes';
  return (
    <Page title="Sandboxes" about="Containers that live on, and take many calls" actions={<CreateButton />}>
      <Tabs tabs={TABS} current={tab} />
      {tab === 'snapshots' ? <Snapshots /> : <SandboxTable />}
    </Page>
  );
}

// The templates that a key can run, and those that it has built.
import type { VNode } from 'preact';
import type { Template } from '../../../client/types.js';
import type { TemplateInfo } from '../../../core/contract/e2b/templates.js';
import { call, getE2bPage } from '../../calls/call.js';
import { PAGE_SIZE, useList } from '../../calls/use-list.js';
import { useResource } from '../../calls/use-resource.js';
import { formatMb, formatMs, NO_VALUE } from '../../format.js';
import { queryChoice, withQuery } from '../../navigation.js';
import { Badge } from '../../parts/badge.js';
import { chosenKey, Filters, KeyFilter } from '../../parts/filters.js';
import { Page, Tabs } from '../../parts/page.js';
import { Empty } from '../../parts/states.js';
import { type Column, ListTable } from '../../parts/table.js';
import { Text } from '../../parts/text.js';
import { Time } from '../../parts/time.js';

const TABS = [
  { name: 'ready', label: 'Ready to run' },
  { name: 'built', label: 'Builds' },
];

const READY_COLUMNS: Column<Template>[] = [
  {
    header: 'Template',
    cell: ({ name, root }) => (
      <strong>
        <Text value={name} /> {root && <Badge status="root" />}
      </strong>
    ),
  },
  { header: 'Description', class: 'wide muted', cell: ({ description }) => <Text value={description} /> },
  {
    header: 'Languages',
    class: 'minor wide',
    cell: ({ languages }) => (
      <span class="chips">
        {languages.map(({ name, version }) => (
          <span key={name} class="chip">
            <Text value={`${name} ${version}`} maxLength={40} />
          </span>
        ))}
      </span>
    ),
  },
  {
    header: 'Default limits',
    class: 'minor number muted',
    cell: ({ defaultLimits }) => `${formatMs(defaultLimits.timeoutMs)}, ${formatMb(defaultLimits.memoryMb)}`,
  },
];

const BUILT_COLUMNS: Column<TemplateInfo>[] = [
  { header: 'Template', class: 'wide', cell: ({ aliases, templateID }) => <Text value={aliases[0] ?? templateID} /> },
  { header: 'Latest build', cell: ({ buildStatus }) => <Badge status={buildStatus} /> },
  { header: 'Tags', class: 'minor', cell: ({ tags }) => <Text value={tags.join(', ') || NO_VALUE} maxLength={60} /> },
  { header: 'Builds', class: 'minor number', cell: ({ buildCount }) => buildCount },
  { header: 'Image', class: 'minor number', cell: ({ diskSizeMB }) => (diskSizeMB ? formatMb(diskSizeMB) : NO_VALUE) },
  { header: 'Updated', class: 'number muted', cell: ({ updatedAt }) => <Time at={updatedAt} /> },
];

function Ready({ owner }: { owner: string | undefined }): VNode {
  const list = useResource([owner], async (signal) => {
    const { templates } = await call<{ templates: Template[] }>('GET', '/v1/templates', { owner, signal });
    return { items: templates, nextCursor: null };
  });
  return (
    <>
      <Filters onRefresh={list.reload}>
        <KeyFilter isOneAtATime />
      </Filters>
      <ListTable
        list={list}
        columns={READY_COLUMNS}
        keyOf={({ name }) => name}
        empty={
          <Empty title="This key can run no template now">
            Check that a worker is ready, and that <code>templates</code> in the key's policy names one that it has.
          </Empty>
        }
      />
    </>
  );
}

function Built({ owner }: { owner: string | undefined }): VNode {
  const list = useList<TemplateInfo>([owner], (nextToken, signal) =>
    getE2bPage('/v2/templates', { query: { nextToken, limit: PAGE_SIZE }, owner, signal }),
  );
  return (
    <>
      <Filters onRefresh={list.reload}>
        <KeyFilter isOneAtATime />
      </Filters>
      <ListTable
        list={list}
        columns={BUILT_COLUMNS}
        keyOf={({ templateID }) => templateID}
        linkOf={({ templateID }) => withQuery(`/templates/${templateID}`, { key: owner })}
        empty={
          <Empty title="This key has built no template">
            With <code>builds: true</code> in its policy, it can run <code>fumehood templates build</code> or E2B's{' '}
            <code>Template.build</code>.
          </Empty>
        }
      />
    </>
  );
}

export function TemplatesScreen(): VNode {
  const tab = queryChoice('tab', ['built']) ?? 'ready';
  return (
    <Page title="Templates" about="The images that executions and sandboxes start from">
      <Tabs tabs={TABS} current={tab} />
      {tab === 'built' ? <Built owner={chosenKey()} /> : <Ready owner={chosenKey()} />}
    </Page>
  );
}

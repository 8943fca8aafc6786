// A built template: its builds, and the log of one of them.
import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import type { BuildInfo, BuildStatusReply, TemplateInfo } from '../../../core/contract/e2b/templates.js';
import { call, getE2bPage } from '../../calls/call.js';
import { useResource } from '../../calls/use-resource.js';
import { formatMb, formatMs } from '../../format.js';
import { here, queryValue, withQuery } from '../../navigation.js';
import { Badge } from '../../parts/badge.js';
import { chosenKey } from '../../parts/filters.js';
import { Page } from '../../parts/page.js';
import { Empty, Loaded, Notice } from '../../parts/states.js';
import { usePageOf } from '../../parts/stepper.js';
import { type Column, Table } from '../../parts/table.js';
import { Text } from '../../parts/text.js';
import { TextBlock } from '../../parts/text-block.js';
import { Time } from '../../parts/time.js';

const REFRESH_MS = 3000;
const LOG_REFRESH_MS = 1000;
const LOG_PAGE_ENTRIES = 100;
/** A long log is drawn after each so many pages, and the rest follows at once. */
const LOG_PAGES_PER_LOAD = 20;
const ROWS_PER_PAGE = 15;

const COLUMNS: Column<BuildInfo>[] = [
  { header: 'Build', cell: ({ createdAt }) => <Time at={createdAt} /> },
  { header: 'Status', cell: ({ status }) => <Badge status={status} /> },
  { header: 'Tags', class: 'wide muted', cell: ({ tags }) => <Text value={tags.join(', ')} maxLength={60} /> },
  {
    header: 'Took',
    class: 'number muted',
    cell: ({ createdAt, finishedAt }) => formatMs(finishedAt ? Date.parse(finishedAt) - Date.parse(createdAt) : null),
  },
];

interface Log extends Pick<BuildStatusReply, 'status' | 'reason'> {
  text: string;
  entryCount: number;
  hasMore: boolean;
}

function nextLoadMs({ status, hasMore }: Log): number | undefined {
  if (hasMore) return 0;
  return status === 'ready' || status === 'error' ? undefined : LOG_REFRESH_MS;
}

/** The message ends with the step's last output, which the log has too. */
function FailureNotice({ message }: { message: string }): VNode {
  const [first = '', ...rest] = message.split('\n');
  if (rest.length === 0)
    return (
      <Notice tone="red">
        <Text value={first} />
      </Notice>
    );
  return (
    <Notice tone="red">
      <details>
        <summary>
          <Text value={first} />
        </summary>
        <Text value={rest.join('\n')} keepsLines />
      </details>
    </Notice>
  );
}

function BuildLog({ path, owner }: { path: string; owner: string | undefined }): VNode {
  const soFar = useRef<Log>({ status: 'waiting', text: '', entryCount: 0, hasMore: true });
  const load = async (signal: AbortSignal): Promise<Log> => {
    for (let page = 0; page < LOG_PAGES_PER_LOAD; page++) {
      const { text, entryCount } = soFar.current;
      const query = { logsOffset: entryCount, limit: LOG_PAGE_ENTRIES };
      const { status, reason, logEntries } = await call<BuildStatusReply>('GET', path, { query, owner, signal });
      const lines = logEntries.map(({ timestamp, message }) => `${timestamp.slice(11, 19)}  ${message}\n`);
      const hasMore = lines.length === LOG_PAGE_ENTRIES;
      soFar.current = { status, reason, text: text + lines.join(''), entryCount: entryCount + lines.length, hasMore };
      if (!hasMore) break;
    }
    return soFar.current;
  };
  const log = useResource([path, owner], load, { refreshMs: nextLoadMs });
  return (
    <Loaded resource={log}>
      {({ text, reason }) => (
        <div class="stack">
          {reason && <FailureNotice message={reason.message} />}
          <TextBlock title="Build log" text={text} note="Times are in UTC" fileName="build.log" followsEnd />
        </div>
      )}
    </Loaded>
  );
}

function Builds({
  template,
  builds,
  owner,
}: {
  template: TemplateInfo;
  builds: BuildInfo[];
  owner: string | undefined;
}): VNode {
  const chosen = builds.find(({ buildID }) => buildID === queryValue('build')) ?? builds[0];
  const { shown, footer } = usePageOf(builds, ROWS_PER_PAGE, chosen && builds.indexOf(chosen));
  const name = template.aliases[0] ?? template.templateID;
  const logPath = `/templates/${template.templateID}/builds/${chosen?.buildID}/status`;
  return (
    <Page
      title={name}
      parent={{ to: withQuery('/templates', { tab: 'built', key: owner }), label: 'Templates' }}
      about={`Its sandboxes get ${template.cpuCount} CPU and ${formatMb(template.memoryMB)} of memory`}
    >
      <div class="master-detail">
        <div class="card">
          <Table
            columns={COLUMNS}
            rows={shown}
            keyOf={({ buildID }) => buildID}
            linkOf={({ buildID }) => here({ build: buildID })}
            isCurrent={(build) => build === chosen}
          />
          {footer}
        </div>
        {template.public && (
          <Empty title="This template is another key's">Only that key and admins can read its logs.</Empty>
        )}
        {chosen && !template.public && <BuildLog key={logPath} path={logPath} owner={owner} />}
      </div>
    </Page>
  );
}

export function BuildsScreen({ id }: { id: string }): VNode {
  const owner = chosenKey();
  const load = async (signal: AbortSignal): Promise<{ template: TemplateInfo; builds: BuildInfo[] }> => {
    const [template, { items }] = await Promise.all([
      call<TemplateInfo>('GET', `/v2/templates/${id}`, { owner, signal }),
      getE2bPage<BuildInfo>(`/templates/${id}/builds`, { query: { limit: 1000 }, owner, signal }),
    ]);
    return { template, builds: items };
  };
  const resource = useResource([id, owner], load, { refreshMs: REFRESH_MS });
  return <Loaded resource={resource}>{(data) => <Builds {...data} owner={owner} />}</Loaded>;
}

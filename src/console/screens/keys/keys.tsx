import type { VNode } from 'preact';
import type { Key } from '../../../core/contract/admin/keys.js';
import { currentSession } from '../../calls/session.js';
import { PAGE_SIZE } from '../../calls/use-list.js';
import { useResource } from '../../calls/use-resource.js';
import { here, Link, navigate, queryValue, withQuery } from '../../navigation.js';
import { Badge } from '../../parts/badge.js';
import { Filters, loadKeys } from '../../parts/filters.js';
import { Page } from '../../parts/page.js';
import { Empty, Loaded } from '../../parts/states.js';
import { usePageOf } from '../../parts/stepper.js';
import { type Column, Table } from '../../parts/table.js';
import { Time } from '../../parts/time.js';
import { CreateKeyButton, ExpireButton, RevokeButton, RotateButton } from './key-forms.js';

function isPast(at: string | null): boolean {
  return at !== null && Date.parse(at) <= Date.now();
}

function Rotation({ rotatedAt, previousExpiresAt }: Key): VNode {
  return (
    <>
      <Time at={rotatedAt} />
      {previousExpiresAt && !isPast(previousExpiresAt) && (
        <span class="caution">
          , the old secret stops <Time at={previousExpiresAt} />
        </span>
      )}
    </>
  );
}

function columnsFor(onChange: () => void): Column<Key>[] {
  return [
    {
      header: 'Name',
      class: 'wide',
      cell: ({ name, admin }) => (
        <span class="row">
          <Link to={withQuery('/usage', { key: name })}>{name}</Link>
          {admin && <Badge status="admin" />}
          {name === currentSession().keyName && <span class="muted">you</span>}
        </span>
      ),
    },
    { header: 'Status', cell: ({ expiresAt }) => <Badge status={isPast(expiresAt) ? 'expired' : 'active'} /> },
    { header: 'Created', class: 'minor muted', cell: ({ createdAt }) => <Time at={createdAt} /> },
    { header: 'Rotated', class: 'minor muted', cell: (key) => <Rotation {...key} /> },
    {
      header: 'Expires',
      class: 'minor muted',
      cell: ({ expiresAt }) => (expiresAt ? <Time at={expiresAt} /> : 'Never'),
    },
    {
      header: 'Actions',
      class: 'actions',
      cell: (key) => (
        <>
          <RotateButton apiKey={key} onChange={onChange} />
          <ExpireButton apiKey={key} onChange={onChange} />
          <RevokeButton apiKey={key} onChange={onChange} />
        </>
      ),
    },
  ];
}

export function KeysScreen(): VNode {
  const keys = useResource([], loadKeys);
  const search = queryValue('name') ?? '';
  const matches = keys.data?.filter(({ name }) => name.toLowerCase().includes(search.toLowerCase())) ?? [];
  const { shown, footer } = usePageOf(matches, PAGE_SIZE);
  return (
    <Page
      title="Keys"
      about="What a key may do is set by its name, in the config file"
      actions={<CreateKeyButton onChange={keys.reload} />}
    >
      <Filters onRefresh={keys.reload}>
        <input
          type="search"
          aria-label="Find a key"
          placeholder="Find a key"
          value={search}
          onInput={(event) => navigate(here({ name: event.currentTarget.value }), { replace: true })}
        />
      </Filters>
      <div class="card">
        <Loaded resource={keys}>
          {() =>
            shown.length > 0 ? (
              <Table columns={columnsFor(keys.reload)} rows={shown} keyOf={({ id }) => id} />
            ) : (
              <Empty title="No key has such a name">Revoked keys are not listed. The audit log has them.</Empty>
            )
          }
        </Loaded>
        {footer}
      </div>
    </Page>
  );
}

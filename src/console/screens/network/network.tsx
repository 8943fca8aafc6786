import type { VNode } from 'preact';
import { currentSession } from '../../calls/session.js';
import { chosenKey } from '../../parts/filters.js';
import { Page } from '../../parts/page.js';
import { EgressTable } from './egress-table.js';

export function NetworkScreen(): VNode {
  return (
    <Page title="Network" about="The connections that one key's programs asked for, newest first">
      <EgressTable owner={chosenKey() ?? currentSession().keyName} />
    </Page>
  );
}

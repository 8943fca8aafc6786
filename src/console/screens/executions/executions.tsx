import type { VNode } from 'preact';
import { Page } from '../../parts/page.js';
import { ExecutionTable } from './execution-table.js';

export function ExecutionsScreen(): VNode {
  return (
    <Page title="Executions" about="Single runs, newest first. Those of a batch are listed with their batch.">
      <ExecutionTable />
    </Page>
  );
}

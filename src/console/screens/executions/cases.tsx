// An execution's cases, with one of them opened beside the list.
import type { VNode } from 'preact';
import type { CaseResult, Execution } from '../../../core/contract/execution.js';
import type { ExecutionRequest } from '../../../core/contract/request.js';
import { decodeOutput } from '../../bytes.js';
import { formatBytes, formatMs, NO_VALUE } from '../../format.js';
import { here, queryValue } from '../../navigation.js';
import { Badge } from '../../parts/badge.js';
import { ChoiceFilter } from '../../parts/filters.js';
import { Empty } from '../../parts/states.js';
import { usePageOf } from '../../parts/stepper.js';
import { type Column, Table } from '../../parts/table.js';
import { Text } from '../../parts/text.js';
import { TextBlock } from '../../parts/text-block.js';
import { Stream } from './output.js';

const ROWS_PER_PAGE = 20;

type Row = CaseResult & { index: number };

const COLUMNS: Column<Row>[] = [
  { header: 'Case', class: 'wide', cell: ({ index, name }) => <Text value={name ?? `#${index}`} maxLength={80} /> },
  { header: 'Status', cell: ({ status }) => <Badge status={status} /> },
  { header: 'Time', class: 'number muted', cell: ({ runMs }) => formatMs(runMs) },
];

interface CasesProps {
  execution: Execution;
  /** This adds each case's input and expected output, if it was kept. */
  request: ExecutionRequest | null | undefined;
}

function CaseDetail({ row, execution, request }: CasesProps & { row: Row }): VNode {
  const asked = request?.cases?.[row.index];
  const stdin = asked?.stdin ?? request?.stdin;
  return (
    <section class="stack" aria-label="The chosen case">
      <div>
        <h2 class="row">
          <Text value={row.name ?? `Case #${row.index}`} />
          <Badge status={row.status} />
        </h2>
        <p class="muted">
          Exit {row.signal ?? row.exitCode ?? NO_VALUE} · CPU {formatMs(row.cpuMs)} · memory{' '}
          {formatBytes(row.peakMemoryBytes)}
        </p>
      </div>
      {typeof stdin === 'string' && <TextBlock title="stdin" text={decodeOutput(stdin, request?.stdinEncoding)} />}
      {typeof asked?.expectedStdout === 'string' && <TextBlock title="Expected" text={asked.expectedStdout} />}
      {row.stdout ? (
        <Stream name="stdout" of={row} encoding={execution.outputEncoding} />
      ) : (
        <TextBlock title="stdout" text="" />
      )}
      <Stream name="stderr" of={row} encoding={execution.outputEncoding} />
      {row.checkerOutput && <TextBlock title="Checker" text={row.checkerOutput} />}
    </section>
  );
}

export function Cases({ execution, request }: CasesProps): VNode {
  const all = (execution.cases ?? []).map((result, index): Row => ({ ...result, index }));
  const verdict = queryValue('verdict');
  const rows = all.filter(({ status }) => status === (verdict ?? status));
  // The first failure is what a reader has come for.
  const chosen =
    rows.find(({ index }) => String(index) === queryValue('case')) ??
    rows.find(({ status }) => status !== 'succeeded') ??
    rows[0];
  const { shown, footer } = usePageOf(rows, ROWS_PER_PAGE, chosen && rows.indexOf(chosen));
  return (
    <>
      <div class="filters">
        <ChoiceFilter
          name="verdict"
          label="Verdict"
          all="All verdicts"
          choices={[...new Set(all.map(({ status }) => status))]}
        />
      </div>
      {chosen ? (
        <div class="master-detail">
          <div class="card">
            <Table
              columns={COLUMNS}
              rows={shown}
              keyOf={({ index }) => index}
              linkOf={({ index }) => here({ case: index })}
              isCurrent={(row) => row === chosen}
            />
            {footer}
          </div>
          <CaseDetail key={chosen.index} row={chosen} execution={execution} request={request} />
        </div>
      ) : (
        <Empty title="No case has this verdict">Choose another one above.</Empty>
      )}
    </>
  );
}

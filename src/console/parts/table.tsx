import { ChevronFirst, ChevronRight } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import type { ListPage } from '../calls/call.js';
import type { Resource } from '../calls/use-resource.js';
import { here, Link, navigate, queryValue } from '../navigation.js';
import { Empty, Loaded } from './states.js';

export interface Column<T> {
  header: string;
  cell(row: T): ComponentChildren;
  /** A `minor` column is left out in a narrow window, a `number` is set to the right, and a `wide` one wraps. */
  class?: string;
  isHidden?: boolean;
}

interface TableProps<T> {
  columns: readonly Column<T>[];
  rows: readonly T[];
  keyOf(row: T, index: number): string | number;
  /** With this, the first cell is a link, and a click anywhere in the row follows it. */
  linkOf?(row: T): string;
  isCurrent?(row: T): boolean;
}

function followRow(event: MouseEvent, to: string): void {
  const isOnControl = event.target instanceof Element && event.target.closest('a, button, dialog');
  if (!isOnControl && !getSelection()?.toString()) navigate(to);
}

export function Table<T>({ columns, rows, keyOf, linkOf, isCurrent }: TableProps<T>): VNode {
  const shown = columns.filter(({ isHidden }) => !isHidden);
  return (
    <div class="table-scroll">
      <table>
        <thead>
          <tr>
            {shown.map(({ header, class: className }) => (
              <th key={header} scope="col" class={className}>
                {className?.includes('actions') ? <span class="visually-hidden">{header}</span> : header}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, rowIndex) => (
            <tr
              key={keyOf(row, rowIndex)}
              class={linkOf && 'linked'}
              aria-current={isCurrent?.(row) || undefined}
              onClick={linkOf && ((event) => followRow(event, linkOf(row)))}
            >
              {shown.map(({ header, cell, class: className }, index) => (
                <td key={header} class={className}>
                  {linkOf && index === 0 ? <Link to={linkOf(row)}>{cell(row)}</Link> : cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Pager({ nextCursor }: { nextCursor: string | null }): VNode | null {
  const isFirst = queryValue('cursor') === undefined;
  if (isFirst && !nextCursor) return null;
  return (
    <footer class="pager">
      {!isFirst && (
        <Link to={here({ cursor: undefined })} class="button">
          <ChevronFirst />
          First page
        </Link>
      )}
      {nextCursor && (
        <Link to={here({ cursor: nextCursor })} class="button">
          Next page
          <ChevronRight />
        </Link>
      )}
    </footer>
  );
}

interface ListTableProps<T> extends Omit<TableProps<T>, 'rows'> {
  list: Resource<ListPage<T>>;
  empty: VNode;
}

const NO_MATCH_YET = (
  <Empty title="No match so far">The search has not reached the oldest records. Go on with the next page.</Empty>
);

/** Shows one page of a list, with its states and the way to the next. */
export function ListTable<T>({ list, empty, ...table }: ListTableProps<T>): VNode {
  return (
    <div class="card">
      <Loaded resource={list}>
        {({ items, nextCursor }) => (
          <>
            {items.length > 0 && <Table rows={items} {...table} />}
            {items.length === 0 && (nextCursor ? NO_MATCH_YET : empty)}
            <Pager nextCursor={nextCursor} />
          </>
        )}
      </Loaded>
    </div>
  );
}

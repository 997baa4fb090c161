import type { ComponentChildren, VNode } from 'preact';
import { sumTokens, type UsageView } from '../../../client/runs/view.ts';
import { formatCount } from '../../../core/text.ts';
import { usePagination } from './controls.tsx';
import { formatCost } from './format.ts';

export interface TableColumn<Row> {
  head: ComponentChildren;
  /** `figure` is right-aligned. `wide` takes the remaining width. */
  kind?: 'figure' | 'wide';
  cell: (row: Row) => ComponentChildren;
}

interface Props<Row> {
  label: string;
  rows: readonly Row[];
  /** The first column is the row header. */
  columns: [TableColumn<Row>, ...TableColumn<Row>[]];
  getKey: (row: Row) => string;
  dense?: boolean;
  /** The query field for the page number, if this is not the view's main list. */
  pageField?: string;
  /** Rendered below the rows. */
  children?: ComponentChildren;
}

export function PagedTable<Row>({ label, rows, columns, getKey, dense, pageField, children }: Props<Row>): VNode {
  const [shown, pager] = usePagination(rows, 50, pageField);
  const [first, ...rest] = columns;
  const headers = columns.map(({ head, kind }) => <th class={kind}>{head}</th>);
  return (
    <div class="card">
      <div class="scrolls">
        <table aria-label={label} class={dense ? 'dense' : undefined}>
          <thead>
            <tr>{headers}</tr>
          </thead>
          <tbody>
            {shown.map((row) => (
              <tr key={getKey(row)}>
                <th scope="row">
                  <div class="name">{first.cell(row)}</div>
                </th>
                {rest.map(({ kind, cell }) => (
                  <td class={kind}>{cell(row)}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {children}
      {pager}
    </div>
  );
}

/** Text clamped to two lines, after any badges. The tooltip has all of it. */
export function ClampedText({ text, children }: { text: string; children?: ComponentChildren }): VNode {
  return (
    <span class="clamped">
      {children}
      <span title={text}>{text}</span>
    </span>
  );
}

/** A cost in a table. If it is unknown, the tokens go on a second line to keep the column narrow. */
export function CostCell({ usage }: { usage?: UsageView }): VNode {
  if (usage?.usd !== null) return <>{formatCost(usage)}</>;
  const tokens = sumTokens(usage);
  return <>Unknown{tokens > 0 && <small class="below">{formatCount(tokens, 'token')}</small>}</>;
}

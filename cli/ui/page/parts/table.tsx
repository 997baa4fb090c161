import type { ComponentChildren, VNode } from 'preact';
import { usePage } from './controls.tsx';

export interface Column<Row> {
  head: ComponentChildren;
  /** A figure stands to the right. The wide column takes the room that the others leave. */
  kind?: 'figure' | 'wide';
  cell: (row: Row) => ComponentChildren;
}

interface Props<Row> {
  label: string;
  rows: readonly Row[];
  /** The first names its row. */
  columns: [Column<Row>, ...Column<Row>[]];
  keyOf: (row: Row) => string;
  dense?: boolean;
  /** The address's field for the page number, where this is not the view's main list. */
  pageField?: string;
  /** Stands below the rows. */
  children?: ComponentChildren;
}

/** Any number of rows, a page at a time. */
export function Table<Row>({ label, rows, columns, keyOf, dense, pageField, children }: Props<Row>): VNode {
  const [shown, pager] = usePage(rows, 50, pageField);
  const [first, ...rest] = columns;
  return (
    <div class="card">
      <div class="scrolls">
        <table aria-label={label} class={dense ? 'dense' : undefined}>
          <thead>
            <tr>
              {columns.map(({ head, kind }) => (
                <th class={kind}>{head}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {shown.map((row) => (
              <tr key={keyOf(row)}>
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

/** Two lines at most of a wide column, after any badges. The pointer shows what is cut. */
export function Why({ text, children }: { text: string; children?: ComponentChildren }): VNode {
  return (
    <span class="why">
      {children}
      <span title={text}>{text}</span>
    </span>
  );
}

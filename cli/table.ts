import Table from 'cli-table3';

const BORDERS = ['top', 'bottom', 'left', 'right', 'mid'].flatMap((side) =>
  ['', '-mid', '-left', '-right'].map((corner) => [side + corner, '']),
);

/** For ASCII, whose width is its length. The library takes seconds over the thousands of rows that a run may have. */
function padded(cells: string[][]): string {
  const widths = cells[0]?.map((_, column) => cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  const lines = cells.map((row) => row.map((cell, column) => cell.padEnd(widths?.[column] ?? 0)).join('  '));
  return lines.map((line) => `${line.trimEnd()}\n`).join('');
}

/** Columns with two spaces between them, as kubectl prints. */
export function formatTable(head: string[], rows: (string | number)[][]): string {
  const cells = [head, ...rows].map((row) => row.map(String));
  if (cells.every((row) => row.every((cell) => /^[ -~]*$/.test(cell)))) return padded(cells);
  const table = new Table({
    head,
    chars: { ...Object.fromEntries(BORDERS), middle: '  ' },
    style: { head: [], border: [], 'padding-left': 0, 'padding-right': 0 },
  });
  for (const row of rows) table.push(row);
  return `${table.toString().replaceAll(/ +$/gm, '')}\n`;
}

import stringWidth from 'string-width';
import { sanitizeText } from '../../client/text.ts';

/** Formats columns two spaces apart, like kubectl. Each cell is sanitized and kept on one line. */
export function formatTable(head: string[], rows: (string | number)[][]): string {
  const cells = [head, ...rows].map((row) => row.map((cell) => measureCell(String(cell))));
  const widths = head.map((_, column) => cells.reduce((most, row) => Math.max(most, row[column]?.width ?? 0), 0));
  const lines = cells.map((row) => row.map(({ text, width }, at) => text + ' '.repeat((widths[at] ?? width) - width)));
  return lines.map((line) => `${line.join('  ').trimEnd()}\n`).join('');
}

/** ASCII is measured directly, because string-width would take seconds for thousands of rows. */
function measureCell(cell: string): { text: string; width: number } {
  if (/^[ -~]*$/.test(cell)) return { text: cell, width: cell.length };
  const text = sanitizeText(cell).replaceAll(/[\n\t]+/g, ' ');
  return { text, width: stringWidth(text) };
}

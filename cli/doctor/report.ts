import { count } from '../../core/input/text.ts';
import { oneLine } from '../text.ts';
import type { Finding } from './finding.ts';

const NAMES_SHOWN = 5;

/** `a, b, c, d, e and 3 more` */
export function someOf(names: readonly string[]): string {
  const more = names.length - NAMES_SHOWN;
  return `${names.slice(0, NAMES_SHOWN).join(', ')}${more > 0 ? ` and ${more} more` : ''}`;
}

/** A line for each finding with its mend below, and a sum. */
export function formatReport(findings: readonly Finding[]): string {
  const width = Math.max(...findings.map(({ check }) => check.length));
  const line = (status: string, check: string, text: string): string =>
    `${status.padEnd(7)}  ${check.padEnd(width)}  ${oneLine(text)}\n`;
  const lines = findings.map(
    ({ status, check, message, mend }) => line(status, check, message) + (mend ? line('', '', mend) : ''),
  );
  const total = (status: Finding['status']): number => findings.filter((each) => each.status === status).length;
  const sum = `${count(total('error'), 'error')}, ${count(total('warning'), 'warning')}, ${total('skipped')} skipped.`;
  return `${lines.join('')}\n${sum}\n`;
}

import { endSentence, sanitizeLine } from '../../client/text.ts';
import { formatDiagnostic, getErrorMessage, InputError, type Diagnostic } from '../../core/parse/diagnostics.ts';
import { formatCount } from '../../core/text.ts';
import { hasHttpStatus } from '../../kube/client.ts';
import { NoAnswerError, withTimeout } from '../connect/timeout.ts';

/** The checks, in the order of the report. */
const DOCTOR_CHECKS = [
  'machine',
  'cluster',
  'crds',
  'controller',
  'leader',
  'rights',
  'namespace',
  'pod-security',
  'quota',
  'storage',
  'secret',
  'catalog',
  'workflow',
  'model',
] as const;

export type DoctorCheck = (typeof DOCTOR_CHECKS)[number];

export interface CheckResult {
  /** An `error` prevents runs, a `warning` may, and a `skipped` check could not be performed. */
  status: 'ok' | 'warning' | 'error' | 'skipped';
  message: string;
  /** The fix, under its key in `-o json`. Absent for `ok`, and for a diagnostic, whose message includes it. */
  mend?: string;
}

export type DoctorFinding = { check: DoctorCheck } & CheckResult;

export const okResult = (message: string): CheckResult => ({ status: 'ok', message });
export const warningResult = (message: string, mend?: string): CheckResult => ({ status: 'warning', message, mend });
export const errorResult = (message: string, mend?: string): CheckResult => ({ status: 'error', message, mend });
export const skippedResult = (message: string, mend: string): CheckResult => ({ status: 'skipped', message, mend });
export const problemToResult = (problem: Diagnostic): CheckResult => ({
  status: problem.severity,
  message: formatDiagnostic(problem),
});

/** A check's results, with a value that later checks need. */
export interface CheckOutput<T> {
  results: CheckResult[];
  value?: T;
}

export type CheckReturn<T> = CheckResult[] | CheckOutput<T>;

/** Runs checks, each with a timeout, and collects their results. A check that throws does not stop the others. */
export class CheckRunner {
  readonly #findings: DoctorFinding[] = [];
  readonly #timeoutMs: number;
  readonly #signal: AbortSignal;

  constructor(timeoutMs: number, signal: AbortSignal) {
    this.#timeoutMs = timeoutMs;
    this.#signal = signal;
  }

  get findings(): DoctorFinding[] {
    return this.#findings.toSorted((a, b) => DOCTOR_CHECKS.indexOf(a.check) - DOCTOR_CHECKS.indexOf(b.check));
  }

  add(check: DoctorCheck, results: readonly CheckResult[]): void {
    for (const result of results) this.#findings.push({ check, ...result });
  }

  async check<T>(check: DoctorCheck, work: (signal: AbortSignal) => Promise<CheckReturn<T>>): Promise<T | undefined> {
    const result = await withTimeout(this.#timeoutMs, this.#signal, work).catch((error: unknown) => {
      this.#signal.throwIfAborted();
      return errorToResults(error);
    });
    this.add(check, Array.isArray(result) ? result : result.results);
    return Array.isArray(result) ? undefined : result.value;
  }
}

function errorToResults(error: unknown): CheckResult[] {
  if (error instanceof InputError) return error.diagnostics.map(problemToResult);
  const message = `Not checked: ${endSentence(getErrorMessage(error))}`;
  if (hasHttpStatus(error, 403))
    return [skippedResult(message, 'Ask for that right, or have someone with it run this.')];
  if (error instanceof NoAnswerError)
    return [errorResult(message, 'Check the address and your network, or raise --timeout.')];
  return [errorResult(message, 'Try again. If it keeps failing, see the log of the server that was asked.')];
}

/** Formats a line for each finding with its fix below, then the totals. */
export function formatFindings(findings: readonly DoctorFinding[]): string {
  const width = Math.max(...findings.map(({ check }) => check.length));
  const line = (status: string, check: string, text: string): string =>
    `${status.padEnd(7)}  ${check.padEnd(width)}  ${sanitizeLine(text)}\n`;
  const formatFix = (fix?: string): string => (fix ? line('', '', fix) : '');
  const lines = findings.map(({ status, check, message, mend }) => line(status, check, message) + formatFix(mend));
  const total = (status: DoctorFinding['status']): number => findings.filter((each) => each.status === status).length;
  const sum = `${formatCount(total('error'), 'error')}, ${formatCount(total('warning'), 'warning')}, ${total('skipped')} skipped.`;
  return `${lines.join('')}\n${sum}\n`;
}

import { hasStatus } from '../../controller/kubernetes/api.ts';
import { formatProblem, InputError, messageOf } from '../../core/input/problem.ts';
import type { Problem } from '../../core/input/problem.ts';
import { TooSlow, within } from '../impatience.ts';

/** In the order of the report. */
export const CHECKS = [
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

export type Check = (typeof CHECKS)[number];

export interface Verdict {
  /** An `error` stops runs, a `warning` may, and what is `skipped` could not be judged. */
  status: 'ok' | 'warning' | 'error' | 'skipped';
  message: string;
  /** Absent where all is well, and where the message is a file's problem, which says so itself. */
  mend?: string;
}

export type Finding = { check: Check } & Verdict;

export const ok = (message: string): Verdict => ({ status: 'ok', message });
export const warning = (message: string, mend?: string): Verdict => ({ status: 'warning', message, mend });
export const error = (message: string, mend?: string): Verdict => ({ status: 'error', message, mend });
export const skipped = (message: string, mend: string): Verdict => ({ status: 'skipped', message, mend });

export const verdictOn = (problem: Problem): Verdict => ({ status: problem.severity, message: formatProblem(problem) });

/** A check's verdicts, with what it learnt that later checks need. */
export interface Learnt<T> {
  verdicts: Verdict[];
  learnt?: T;
}

/** Gives nothing where the user lacks the right. */
export function unlessDenied<T>(call: Promise<T>): Promise<T | undefined> {
  return call.catch((fault: unknown) => (hasStatus(fault, 403) ? undefined : Promise.reject(fault)));
}

/** Runs checks, each within the time limit, and keeps what they find. One that breaks hides no other. */
export class Examination {
  readonly #findings: Finding[] = [];
  readonly #timeoutMs: number;
  readonly #signal: AbortSignal;

  constructor(timeoutMs: number, signal: AbortSignal) {
    this.#timeoutMs = timeoutMs;
    this.#signal = signal;
  }

  get findings(): Finding[] {
    return this.#findings.toSorted((a, b) => CHECKS.indexOf(a.check) - CHECKS.indexOf(b.check));
  }

  add(check: Check, verdicts: readonly Verdict[]): void {
    for (const verdict of verdicts) this.#findings.push({ check, ...verdict });
  }

  async check<T>(check: Check, work: (signal: AbortSignal) => Promise<Verdict[] | Learnt<T>>): Promise<T | undefined> {
    const result = await within(this.#timeoutMs, this.#signal, work).catch((fault: unknown) => {
      this.#signal.throwIfAborted();
      return verdictsOnFault(fault);
    });
    this.add(check, Array.isArray(result) ? result : result.verdicts);
    return Array.isArray(result) ? undefined : result.learnt;
  }
}

function verdictsOnFault(fault: unknown): Verdict[] {
  if (fault instanceof InputError) return fault.problems.map(verdictOn);
  const message = `Not checked: ${messageOf(fault).replace(/\.?$/, '.')}`;
  if (hasStatus(fault, 403)) return [skipped(message, 'Ask for that right, or have someone with it run this.')];
  if (fault instanceof TooSlow) return [error(message, 'Check the address and your network, or raise --timeout.')];
  return [error(message, 'Try again. If it stays, see the log of the server that was asked.')];
}

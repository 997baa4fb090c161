import { isDeepStrictEqual } from 'node:util';
import type { Report } from '../../controller/engine/decision.ts';
import type { Order } from '../../controller/launcher/launcher.ts';
import type { Clock } from '../../core/clock.ts';
import type { Assignment } from '../../core/run/assignment.ts';
import type { Commit } from '../../core/run/entry.ts';
import type { RunSummary } from '../../core/run/summary.ts';
import { Ledger } from './ledger.ts';
import type { Attempt, Check } from './ledger.ts';

/** Holds all that happens outside the log against what the log holds at that moment. */
export class Referee {
  /** The first promise that was broken. It is kept and not thrown, since the product would catch it. */
  broken?: string;
  readonly trace: string[] = [];
  /** The kinds of event that this seed reached. */
  readonly reached = new Set<string>();
  /** The workers that a fault has struck. Only their attempts may fail. */
  readonly harmed = new Set<number>();
  /** What controllers showed of the run, by the length of their log. */
  readonly observed = new Map<number, RunSummary>();
  readonly check: Check = (holds, promise) => {
    if (!holds) this.broken ??= promise;
  };
  readonly ledger = new Ledger(this.check);
  readonly #callers = new Map<string, Attempt | undefined>();
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  note(kind: string, detail = '') {
    this.reached.add(kind);
    if (!this.broken) this.trace.push(`${this.#clock.now()} ${kind} ${detail}`);
  }

  committed(record: string) {
    for (const entry of (JSON.parse(record) as Commit).entries) {
      const detail = 'failure' in entry ? entry.failure.reason : 'phase' in entry ? entry.phase : undefined;
      this.note(detail ? `${entry.kind}:${detail}` : entry.kind, 'steps' in entry ? '' : JSON.stringify(entry));
      if (this.broken) return;
      this.ledger.take(entry);
      if (entry.kind !== 'Failed') continue;
      const { worker } = this.ledger.attempt(entry.step, entry.attempt)!;
      this.check(this.harmed.has(worker), 'an attempt fails only by a fault of its own worker');
    }
    this.check(!this.ledger.idles, 'every slot comes back');
  }

  launched({ worker, step }: Order) {
    this.check(this.ledger.workers.get(worker)?.step === step.spec.id, 'nothing is launched before it is committed');
  }

  assigned(instance: string, { step, attempt, dependencies }: Assignment) {
    const owner = this.ledger.attempt(step.spec.id, attempt)?.instance;
    this.check(owner === instance, 'nothing is assigned before it is committed');
    const accepted = step.dependsOn
      .filter((id) => id !== '_plan')
      .map((id) => ({ id, output: this.ledger.steps.get(id)?.output }));
    this.check(isDeepStrictEqual(dependencies, accepted), "a step is given its dependencies' accepted results");
  }

  acknowledged({ step, attempt, sequence }: Pick<Report, 'step' | 'attempt' | 'sequence'>) {
    const committed = this.ledger.attempt(step, attempt)?.reports ?? 0;
    this.check(sequence <= committed, 'nothing is acknowledged before it is committed');
  }

  /** A worker that does not know yet that it was superseded may still call. */
  modelCalled({ step: { spec }, attempt }: Assignment, turn: number) {
    const caller = this.ledger.attempt(spec.id, attempt);
    if (!caller?.open) return;
    const key = `${spec.id} ${turn}`;
    this.check(turn === this.ledger.steps.get(spec.id)!.turns + 1, 'a call follows the last committed turn');
    this.check(!this.#callers.get(key)?.open, 'a model call repeats only for an attempt that was lost');
    if (this.#callers.has(key)) this.note('call repeated', key);
    this.#callers.set(key, caller);
  }
}

import type { Step } from '../../core/workflow/step.ts';
import type { Attempt } from './ledger.ts';

/** A step, as the simulation reckons it. */
export interface Account {
  step: Step;
  /** Its fan's, for an item. */
  of?: Account;
  items?: Account[];
  dependencies: Account[];
  attempts: Attempt[];
  turns: number;
  /** Retries that are used up. */
  spent: number;
  end?: 'Succeeded' | 'Failed' | 'Skipped' | 'Cancelled';
  output?: string;
  holdsSlot: boolean;
  wait?: string;
  cleared?: boolean;
  approved?: boolean;
  /** The steps that a person did not let through, and that this one is or did not run after. */
  vetoes?: Account[];
  /** How many times it has waited for a person. */
  asked?: number;
}

export const letsGoOn = ({ end, step }: Account) =>
  end === 'Succeeded' || end === 'Skipped' || (end === 'Failed' && step.onFailure === 'Continue');

export const failsRun = (account: Account) => account.end === 'Failed' && !account.of && !letsGoOn(account);

export const failedItems = ({ items = [] }: Account) => items.filter(({ end }) => end === 'Failed');

export const hasTooManyFailures = (fan: Account) => failedItems(fan).length > (fan.step.maxFailedItems ?? 0);

/** What the scenario's conditions come to, without CEL. Nothing for the one that can't be worked out. */
export function truthOf({ step, dependencies }: Account) {
  const { source = '', reads: [read] = [] } = step.when ?? {};
  if (read === undefined) return { true: true, false: false }[source];
  return source.endsWith(`"${dependencies.find((each) => each.step.spec.id === read)?.end}"`);
}

export const vetoesBefore = ({ dependencies }: Account) => dependencies.flatMap(({ vetoes = [] }) => vetoes);

/** The vetoes that reach the step, and that its condition does not deal with. */
export function vetoesOn(account: Account) {
  const { when } = account.step;
  if (when?.source === 'true') return [];
  const read = account.dependencies
    .filter((each) => when?.reads.includes(each.step.spec.id))
    .flatMap(({ vetoes = [] }) => vetoes);
  return vetoesBefore(account).filter((veto) => !read.includes(veto));
}

/** What must happen to a step next, if anything can. */
export function dueOf(account: Account) {
  const { step, of, items, dependencies, end, holdsSlot, wait, cleared, approved } = account;
  if (end || holdsSlot || wait) return undefined;
  if (of) return 'launch';
  if (items) return items.every((item) => item.end) ? 'gather' : undefined;
  if (!dependencies.every(letsGoOn)) return undefined;
  if (vetoesOn(account).length > 0) return 'skip';
  if (step.when && !cleared) return 'when';
  const written = dependencies.filter((each) => each.step.work.kind !== 'plan');
  if (!step.when && written.length > 0 && written.every((each) => each.end === 'Skipped')) return 'skip';
  if (step.approval !== undefined && !approved) return 'approval';
  if (step.work.kind === 'approval') return 'approved';
  return step.forEach ? 'fan out' : 'launch';
}

import { count } from '../../core/input/text.ts';
import { limits } from '../../core/limits.ts';
import type { Entry } from '../../core/run/entry.ts';
import { gateOf, hasTooManyFailures } from '../../core/run/gates.ts';
import type { Gate } from '../../core/run/gates.ts';
import { isPaused } from '../../core/run/run.ts';
import type { Run, StepState } from '../../core/run/run.ts';
import type { Moment } from './decision.ts';
import { failStep } from './retry.ts';

/** Settles what needs no worker. While no step may start, only fans that are over are ended. */
export function passGates(moment: Pick<Moment, 'run' | 'derive'>): Entry[] {
  const { run, derive } = moment;
  for (const { step } of run.unexpanded) {
    const entries = derive({ task: 'expand', step: step.spec.id });
    if (entries.length > 0) return entries;
  }
  const stopped = isPaused(run) || run.failed.size > 0;
  const entries: Entry[] = [];
  for (const state of run.gated) {
    const gate = gateOf(run, state);
    const found = gate && (gate === 'gather' || !stopped) ? pass(gate, state, moment) : [];
    entries.push(...found);
    // Each of these changes what holds for the next step.
    if (found.some(({ kind }) => kind === 'Failed' || kind === 'FannedOut')) break;
  }
  return entries;
}

function pass(gate: Gate, state: StepState, { run, derive }: Pick<Moment, 'run' | 'derive'>): Entry[] {
  const step = state.step.spec.id;
  const attempt = { step, attempt: state.attempts, warnings: [] };
  switch (gate) {
    case 'skip': {
      const cause = { reason: 'DependenciesSkipped', message: 'all its dependencies were skipped' };
      return [{ kind: 'Skipped', step, cause }];
    }
    case 'when':
    case 'reuse':
      return derive({ task: gate, step });
    case 'approval':
      return [{ kind: 'Parked', ...attempt, reason: 'AwaitingApproval', message: state.step.approval ?? '' }];
    case 'approved': {
      const { by, note } = state.replies.at(-1) ?? {};
      const text = `Approved${by ? ` by ${by}` : ''}${note ? `: ${note}` : '.'}`;
      return [{ kind: 'Succeeded', ...attempt, output: { text } }];
    }
    case 'forEach':
      return derive({ task: gate, step }).map((entry) => withinStepLimit(entry, state, run));
    case 'gather':
      return hasTooManyFailures(state) ? [tooManyFailures(state)] : derive({ task: gate, step });
  }
}

function withinStepLimit(entry: Entry, state: StepState, { tasks }: Run): Entry {
  if (entry.kind !== 'FannedOut' || tasks + entry.items.length <= limits.steps) return entry;
  const message = `its forEach gives ${count(entry.items.length, 'item')}, the run has ${count(tasks, 'step')} already, and the limit is ${count(limits.steps, 'step')} a run. Give each item more to do, or split the list between runs.`;
  return failStep(state, { reason: 'TooManySteps', message });
}

function tooManyFailures(state: StepState): Entry {
  const failed = state.fan?.items.filter(({ phase }) => phase === 'Failed') ?? [];
  const allowed = `${failed.length} of ${count(state.fan?.items.length ?? 0, 'item')} failed, and maxFailedItems is ${state.step.maxFailedItems ?? 0}`;
  const message = `${allowed}. The first, "${failed[0]?.step.spec.id}": ${failed[0]?.cause?.message}`;
  return failStep(state, { reason: 'ItemsFailed', message });
}

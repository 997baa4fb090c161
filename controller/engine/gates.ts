import { count } from '../../core/input/text.ts';
import { limits } from '../../core/limits.ts';
import type { Entry } from '../../core/run/entry.ts';
import { blockingRejections, DEPENDENCY_REJECTED, gateOf, hasTooManyFailures } from '../../core/run/gates.ts';
import type { Gate } from '../../core/run/gates.ts';
import { REJECTED } from '../../core/run/report.ts';
import { isPaused, stepOf } from '../../core/run/run.ts';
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
    case 'rejected': {
      const [first = ''] = blockingRejections(run, state);
      return [
        {
          kind: 'Skipped',
          step,
          cause: { reason: DEPENDENCY_REJECTED, message: describeRejection(stepOf(run, first)) },
        },
      ];
    }
    case 'skip': {
      const cause = { reason: 'DependenciesSkipped', message: 'all its dependencies were skipped' };
      return [{ kind: 'Skipped', step, cause }];
    }
    case 'when':
    case 'reuse':
      return derive({ task: gate, step });
    case 'approval': {
      const parked: Entry = {
        kind: 'Parked',
        ...attempt,
        reason: 'AwaitingApproval',
        message: state.step.approval ?? '',
      };
      if (skippedSource(run, state) === undefined) return [parked];
      // Nobody is asked about a fan that would then be skipped.
      return pass('forEach', state, { run, derive }).map((entry) => (entry.kind === 'Skipped' ? entry : parked));
    }
    case 'approved': {
      const { by, note } = state.replies.at(-1) ?? {};
      const text = `Approved${by ? ` by ${by}` : ''}${note ? `: ${note}` : '.'}`;
      return [{ kind: 'Succeeded', ...attempt, output: { text } }];
    }
    case 'forEach':
      return derive({ task: gate, step }).map((entry) =>
        withinStepLimit(skipWithoutList(entry, state, run), state, run),
      );
    case 'gather':
      return hasTooManyFailures(state) ? [tooManyFailures(state)] : derive({ task: gate, step });
  }
}

function describeRejection({ step, cause, fan }: StepState): string {
  const name = `step "${step.spec.id}"`;
  if (cause?.reason === REJECTED) return `${name} was rejected`;
  return fan ? `an item of ${name} was rejected` : `${name} failed before anyone approved it`;
}

/** The skipped step that a fan's list comes from. An expression with `? :` may take it from another step that it reads. */
function skippedSource(run: Run, { step: { forEach } }: StepState): string | undefined {
  const skipped = forEach?.reads.filter((id) => stepOf(run, id).phase === 'Skipped') ?? [];
  return forEach?.source.includes('?') && skipped.length < forEach.reads.length ? undefined : skipped[0];
}

/** The expression is tried first, as it may give a list of its own for a skipped step. */
function skipWithoutList(entry: Entry, state: StepState, run: Run): Entry {
  const source = skippedSource(run, state);
  if (source === undefined || entry.kind !== 'Failed' || entry.failure.reason !== 'ExpressionFailed') return entry;
  const message = `its forEach reads the output of step "${source}", which was skipped`;
  return { kind: 'Skipped', step: entry.step, cause: { reason: 'DependenciesSkipped', message } };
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

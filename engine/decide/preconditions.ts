import { limits } from '../../core/limits.ts';
import type { RunEvent } from '../../core/run/events.ts';
import { findBlockingRejections, findPrecondition, hasTooManyFailures } from '../../core/run/preconditions.ts';
import { getStep, isPaused, type Run, type StepState } from '../../core/run/run.ts';
import { formatCount } from '../../core/text.ts';
import { failStep } from './attempts.ts';
import type { DecisionContext } from './context.ts';

type Context = Pick<DecisionContext, 'run' | 'derive'>;

/** Resolves preconditions, which need no worker. While no step may start, it only gathers finished fans. */
export function resolvePreconditions(context: Context): RunEvent[] {
  const { run, derive } = context;
  for (const { step } of run.awaitingExpansion) {
    const events = derive({ task: 'expand', step: step.spec.id });
    if (events.length > 0) return events;
  }
  const stopped = isPaused(run) || run.failed.size > 0;
  const events: RunEvent[] = [];
  for (const state of run.awaitingPrecondition) {
    const found = resolvePrecondition(state, stopped, context);
    events.push(...found);
    // Either event can change the outcome for the remaining steps.
    if (found.some(({ kind }) => kind === 'Failed' || kind === 'FannedOut')) break;
  }
  return events;
}

function resolvePrecondition(state: StepState, stopped: boolean, { run, derive }: Context): RunEvent[] {
  const precondition = findPrecondition(run, state);
  if (!precondition || (stopped && precondition !== 'gather')) return [];
  const step = state.step.spec.id;
  const attempt = { step, attempt: state.attempts, warnings: [] };
  const deriveItems = (): RunEvent[] =>
    derive({ task: 'forEach', step }).map((event) => enforceStepLimit(skipWithoutList(event, state, run), state, run));
  switch (precondition) {
    case 'rejected': {
      const [first = ''] = findBlockingRejections(run, state);
      const message = describeRejection(getStep(run, first));
      return [{ kind: 'Skipped', step, cause: { reason: 'DependencyRejected', message } }];
    }
    case 'skip': {
      const cause = { reason: 'DependenciesSkipped', message: 'all its dependencies were skipped' } as const;
      return [{ kind: 'Skipped', step, cause }];
    }
    case 'when':
    case 'reuse':
      return derive({ task: precondition, step });
    case 'approval': {
      const message = state.step.approval ?? '';
      const suspended: RunEvent = { kind: 'StepSuspended', ...attempt, reason: 'AwaitingApproval', message };
      if (findSkippedSource(run, state) === undefined) return [suspended];
      // Do not ask for approval of a fan that would then be skipped.
      return deriveItems().map((event) => (event.kind === 'Skipped' ? event : suspended));
    }
    case 'approved': {
      const { by, note } = state.replies.at(-1) ?? {};
      const text = `Approved${by ? ` by ${by}` : ''}${note ? `: ${note}` : '.'}`;
      return [{ kind: 'Succeeded', ...attempt, output: { text } }];
    }
    case 'forEach':
      return deriveItems();
    case 'gather':
      return hasTooManyFailures(state) ? [failFan(state)] : derive({ task: precondition, step });
  }
}

function describeRejection({ step, cause, fan }: StepState): string {
  const name = `step "${step.spec.id}"`;
  if (cause?.reason === 'Rejected') return `${name} was rejected`;
  return fan ? `an item of ${name} was rejected` : `${name} failed before anyone approved it`;
}

/** Returns the skipped step that a fan's list comes from. With `? :`, the list may come from another step instead. */
function findSkippedSource(run: Run, { step: { forEach } }: StepState): string | undefined {
  const skipped = forEach?.reads.filter((id) => getStep(run, id).phase === 'Skipped') ?? [];
  return forEach?.source.includes('?') && skipped.length < forEach.reads.length ? undefined : skipped[0];
}

/** Skips the fan only once its expression has failed, since that may supply its own list for a skipped step. */
function skipWithoutList(event: RunEvent, state: StepState, run: Run): RunEvent {
  const source = findSkippedSource(run, state);
  if (source === undefined || event.kind !== 'Failed' || event.failure.reason !== 'ExpressionFailed') return event;
  const message = `its forEach reads the output of step "${source}", which was skipped`;
  return { kind: 'Skipped', step: event.step, cause: { reason: 'DependenciesSkipped', message } };
}

function enforceStepLimit(event: RunEvent, state: StepState, { taskCount }: Run): RunEvent {
  if (event.kind !== 'FannedOut' || taskCount + event.items.length <= limits.steps) return event;
  const message = `its forEach gives ${formatCount(event.items.length, 'item')}, the run has ${formatCount(taskCount, 'step')} already, and the limit is ${formatCount(limits.steps, 'step')} a run. Give each item more to do, or split the list between runs.`;
  return failStep(state, { reason: 'TooManySteps', message });
}

function failFan(state: StepState): RunEvent {
  const failed = state.fan?.items.filter(({ phase }) => phase === 'Failed') ?? [];
  const allowed = `${failed.length} of ${formatCount(state.fan?.items.length ?? 0, 'item')} failed, and maxFailedItems is ${state.step.maxFailedItems ?? 0}`;
  const message = `${allowed}. The first, "${failed[0]?.step.spec.id}": ${failed[0]?.cause?.message}`;
  return failStep(state, { reason: 'ItemsFailed', message });
}

import { definesWork, type WorkflowSpec } from '../../core/api/manifest.ts';
import { errorAt, formatField, InputError, warningAt, type FieldPath } from '../../core/parse/diagnostics.ts';
import type { EventOfKind, Rerun } from '../../core/run/events.ts';
import type { Run } from '../../core/run/run.ts';
import { isWaitingForUser } from '../../core/run/summary.ts';
import { didYouMean } from '../../core/text.ts';
import type { WorkflowDefinition } from '../../core/workflow/definition.ts';
import type { ExpandedWorkflow } from '../../core/workflow/expand.ts';
import { overlayLocators, overlaySpec } from '../../core/workflow/overlay.ts';

/** What a rerun needs of its past run in order to start. It is plain data, so it can go to another process. */
export interface PastRunOutline {
  name: string;
  uid?: string;
  started?: Pick<EventOfKind<'Started'>, 'spec' | 'rerun'>;
  finished?: Run['finished'];
  /** Maps each step's id to its fan's id, or to undefined if the step is not an item. */
  steps: ReadonlyMap<string, string | undefined>;
}

/** Returns the rerun's own definition if that has steps, or else the past run's spec overlaid with its fields. */
export function defineRerun(own: WorkflowDefinition, run: PastRunOutline): WorkflowDefinition {
  const { name } = run;
  const at = own.locate(['rerun', 'of']);
  if (!run.started) {
    const why = run.finished ? `: ${run.finished.cause.message}` : '.';
    throw new InputError([errorAt(at, `there is nothing to run again, as "${name}" never started${why}`)]);
  }
  const warnings = [...own.warnings, ...listWarnings(run).map((message) => warningAt(at, message))];
  if (definesWork(own.spec)) return { ...own, warnings };
  const past = {
    spec: run.started.spec as WorkflowSpec,
    locate: (field: FieldPath) => ({ path: `${name}: ${formatField(['spec', ...field])}` }),
  };
  const locate = overlayLocators(past, own.spec, own.locate);
  return { ...own, warnings, spec: overlaySpec(past.spec, own.spec), locate };
}

function listWarnings({ name, started, finished }: PastRunOutline): string[] {
  const earlier = finished?.phase === 'Succeeded' ? undefined : started?.rerun?.of;
  return [
    !finished && `"${name}" has not ended. Only the steps that it has finished can be reused.`,
    earlier &&
      `"${name}" is a rerun that did not succeed. For the steps that it did not reach, a rerun of "${earlier}" may reuse more.`,
  ].filter((message) => typeof message === 'string');
}

/** Builds the stored form of `spec.rerun`. Throws an `InputError` if a forced step exists in neither run. */
export function buildRerun(definition: WorkflowDefinition, expanded: ExpandedWorkflow, past: PastRunOutline): Rerun {
  const { spec, locate } = definition;
  const { from = [], confirmed = false } = spec.rerun ?? {};
  const ids = new Set([...expanded.steps, ...(expanded.provisional?.steps ?? [])].map((step) => step.spec.id));
  // Planned steps and fan items are only known from the past run.
  for (const [id, fan] of past.steps) {
    if (spec.goal !== undefined || (fan !== undefined && ids.has(fan))) ids.add(id);
  }
  const problems = from.flatMap((id, index) => {
    if (ids.has(id)) return [];
    const advice = didYouMean(id, ids) || ` Name one of the steps of "${past.name}".`;
    return errorAt(locate(['rerun', 'from', index]), `there is no step "${id}" to force.${advice}`);
  });
  if (problems.length > 0) throw new InputError(problems);
  return { of: past.name, uid: past.uid, from, confirmed };
}

export function outlinePastRun(name: string, { started, finished, steps }: Run, uid?: string): PastRunOutline {
  const fanIds = new Map([...steps].map(([id, { item }]) => [id, item?.of.step.spec.id]));
  return { name, uid, started: started && { spec: started.spec, rerun: started.rerun }, finished, steps: fanIds };
}

/** Whether the run will produce more results without user action. A rerun started now would pay for those again. */
export function isRunProgressing(run: Run): boolean {
  return !run.finished && !isWaitingForUser(run);
}

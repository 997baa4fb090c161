import { formatField } from '../input/document.ts';
import type { FieldPath } from '../input/document.ts';
import { didYouMean, errorAt, InputError, warningAt } from '../input/problem.ts';
import type { EntryOf } from '../run/entry.ts';
import type { Rerun } from '../run/reuse.ts';
import type { Run } from '../run/run.ts';
import { waitsForPerson } from '../run/summary.ts';
import type { Definition } from '../workflow/definition.ts';
import { hasWork } from '../workflow/manifest.ts';
import type { WorkflowSpec } from '../workflow/manifest.ts';
import type { Materialized } from '../workflow/materialize.ts';
import { overlay, overlayPlaces } from '../workflow/overlay.ts';

/** What a rerun needs of its past run in order to start. It is plain data, which can be sent to another process. */
export interface Found {
  name: string;
  uid?: string;
  started?: Pick<EntryOf<'Started'>, 'spec' | 'rerun'>;
  finished?: Run['finished'];
  /** The id of each step, with that of its fan if it is an item. */
  steps: ReadonlyMap<string, string | undefined>;
}

export function outlinePast(name: string, { started, finished, steps }: Run, uid?: string): Found {
  return {
    name,
    uid,
    started: started && { spec: started.spec, rerun: started.rerun },
    finished,
    steps: new Map([...steps].map(([id, { item }]) => [id, item?.of.step.spec.id])),
  };
}

/** Whether more results will come without anyone acting, which a rerun that began now would pay for again. */
export function isAtWork(run: Run): boolean {
  return !run.finished && !waitsForPerson(run);
}

/** What a rerun runs: its own steps if it has any, and else the past run's spec with its own fields laid over that. */
export function defineRerun(own: Definition, run: Found): Definition {
  const { name } = run;
  const at = own.placeOf(['rerun', 'of']);
  if (!run.started) {
    const why = run.finished ? `: ${run.finished.cause.message}` : '.';
    throw new InputError([errorAt(at, `there is nothing to run again, as "${name}" never started${why}`)]);
  }
  const warnings = [...own.warnings, ...shortfallsOf(run).map((message) => warningAt(at, message))];
  if (hasWork(own.spec)) return { ...own, warnings };
  const past = {
    spec: run.started.spec as WorkflowSpec,
    placeOf: (field: FieldPath) => ({ path: `${name}: ${formatField(['spec', ...field])}` }),
  };
  return { ...own, warnings, spec: overlay(past.spec, own.spec), placeOf: overlayPlaces(past, own.spec, own.placeOf) };
}

function shortfallsOf({ name, started, finished }: Found): string[] {
  const earlier = finished?.phase === 'Succeeded' ? undefined : started?.rerun?.of;
  return [
    !finished && `"${name}" has not ended. Only the steps that it has finished can be reused.`,
    earlier &&
      `"${name}" is a rerun that did not succeed. For the steps that it did not reach, a rerun of "${earlier}" may reuse more.`,
  ].filter((message) => typeof message === 'string');
}

/** What the log keeps of `spec.rerun`. Throws an `InputError` for a forced step that neither run has. */
export function rerunOf({ spec, placeOf }: Definition, { steps, foreseen }: Materialized, past: Found): Rerun {
  const { from = [], confirmed = false } = spec.rerun ?? {};
  const ids = new Set([...steps, ...(foreseen?.steps ?? [])].map((step) => step.spec.id));
  // A plan's steps and a fan's items are known only from the past.
  for (const [id, fan] of past.steps) {
    if (spec.goal !== undefined || (fan !== undefined && ids.has(fan))) ids.add(id);
  }
  const problems = from.flatMap((id, index) => {
    if (ids.has(id)) return [];
    const mend = didYouMean(id, ids) || ` Name one of the steps of "${past.name}".`;
    return errorAt(placeOf(['rerun', 'from', index]), `there is no step "${id}" to force.${mend}`);
  });
  if (problems.length > 0) throw new InputError(problems);
  return { of: past.name, uid: past.uid, from, confirmed };
}

import { formatField } from '../input/document.ts';
import type { FieldPath } from '../input/document.ts';
import { didYouMean, errorAt, InputError, warningAt } from '../input/problem.ts';
import type { Rerun } from '../run/reuse.ts';
import type { Run } from '../run/run.ts';
import { waitsForPerson } from '../run/summary.ts';
import type { Definition } from '../workflow/definition.ts';
import { hasWork } from '../workflow/manifest.ts';
import type { WorkflowSpec } from '../workflow/manifest.ts';
import type { Materialized } from '../workflow/materialize.ts';
import { overlay, overlayPlaces } from '../workflow/overlay.ts';

/** A past run as a rerun finds it. */
export interface Found {
  name: string;
  uid?: string;
  run: Run;
}

/** Whether more results will come without anyone acting, which a rerun that began now would pay for again. */
export function isAtWork(run: Run): boolean {
  return !run.finished && !waitsForPerson(run);
}

/** What a rerun runs: its own steps if it has any, and else the past run's spec with its own fields laid over that. */
export function defineRerun(own: Definition, { name, run }: Found): Definition {
  const at = own.placeOf(['rerun', 'of']);
  if (!run.started) {
    const why = run.finished ? `: ${run.finished.cause.message}` : '.';
    throw new InputError([errorAt(at, `there is nothing to run again, as "${name}" never started${why}`)]);
  }
  const warnings = [...own.warnings, ...shortfallsOf(name, run).map((message) => warningAt(at, message))];
  if (hasWork(own.spec)) return { ...own, warnings };
  const past = {
    spec: run.started.spec as WorkflowSpec,
    placeOf: (field: FieldPath) => ({ path: `${name}: ${formatField(['spec', ...field])}` }),
  };
  return { ...own, warnings, spec: overlay(past.spec, own.spec), placeOf: overlayPlaces(past, own.spec, own.placeOf) };
}

function shortfallsOf(name: string, { started, finished }: Run): string[] {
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
  for (const [id, { item }] of past.run.steps) {
    if (spec.goal !== undefined || (item && ids.has(item.of.step.spec.id))) ids.add(id);
  }
  const problems = from.flatMap((id, index) => {
    if (ids.has(id)) return [];
    const mend = didYouMean(id, ids) || ` Name one of the steps of "${past.name}".`;
    return errorAt(placeOf(['rerun', 'from', index]), `there is no step "${id}" to force.${mend}`);
  });
  if (problems.length > 0) throw new InputError(problems);
  return { of: past.name, uid: past.uid, from, confirmed };
}

import { InputError } from '../../core/input/problem.ts';
import { asAncestor, inOrder } from '../../core/run/lineage.ts';
import type { StepState } from '../../core/run/run.ts';
import type { Checkpoint } from '../../core/run/transcript.ts';
import { CHECKOUT_STEP, isTask, PATCH_STEP } from '../../core/workflow/step.ts';
import { CannotCombine, combinePatches } from '../../core/workspace/combine/combine.ts';
import { withPrefix } from '../../core/workspace/combine/sections.ts';
import { isNote } from '../../core/workspace/notes.ts';
import { rawPath, type RawPath } from '../../core/workspace/paths.ts';
import type { RunView } from './view.ts';

/** The part of the checkout's output that a patch needs. */
interface Checkout {
  project?: RawPath[];
  prefix?: string;
}

/**
 * The run's patch. Until it has one, the changes of the steps that have succeeded, as one patch to the pinned commit.
 * With `id`, that step's own changes, or those that it has checkpointed. It needs neither git nor the repository.
 */
export async function patchOf(view: RunView, id?: string): Promise<string> {
  view.needLog();
  const { run, stored } = view;
  if (run.started && !run.started.workspace) {
    throw InputError.at(
      '--patch',
      `run ${stored.name} has no workspace. Give a run one with spec.workspace or --workspace DIR.`,
    );
  }
  const checkout = run.steps.get(CHECKOUT_STEP)?.output;
  const { project = [], prefix } = JSON.parse(checkout ? await view.text(checkout) : '{}') as Checkout;
  const patch = await (id === undefined ? patchOfRun(view, project) : patchOfStep(view, view.step(id)));
  // `git apply` reads paths from the top of the repository, and in a subfolder it silently skips those outside it.
  return prefix ? withPrefix(patch, rawPath(prefix)) : patch;
}

async function patchOfRun(view: RunView, project: readonly RawPath[]): Promise<string> {
  const { run, stored } = view;
  const final = run.steps.get(PATCH_STEP)?.output;
  if (final) return view.text(final);

  // A run that goes on after a failed fan drops its items' changes. One that stops there keeps them for a retry.
  const counts = ({ step, item }: StepState): boolean =>
    isTask(step) && (item?.of.phase !== 'Failed' || run.failed.has(item.of));
  const steps = inOrder([...run.steps.values()].filter(counts)).map((state) => asAncestor(run, state));
  try {
    return await combinePatches(
      steps,
      (body) => view.text(body),
      (path) => isNote(path, project),
    );
  } catch (error) {
    if (!(error instanceof CannotCombine)) throw error;
    throw InputError.at(
      '--patch',
      `the changes of run ${stored.name} so far make no single patch: ${error.message}. Name a step to get its own changes.`,
    );
  }
}

async function patchOfStep(view: RunView, { changes, checkpoints, rejections }: StepState): Promise<string> {
  if (changes) return view.text(changes);
  if (rejections) return '';
  const turns = checkpoints.map((body, at) => ({ id: `${at}`, dependsOn: [`${at - 1}`], changes: body }));
  return combinePatches(turns, async (body) => (JSON.parse(await view.text(body)) as Checkpoint).changes ?? '');
}

import { isUserStep } from '../../core/api/step-kinds.ts';
import { CHECKOUT_STEP, PATCH_STEP } from '../../core/api/step.ts';
import { combinePatches, PatchConflictError } from '../../core/git/combine.ts';
import { prefixPatchPaths } from '../../core/git/patch.ts';
import { isNote, toRawPath, type RawPath } from '../../core/git/paths.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { Payload } from '../../core/run/payload.ts';
import { sortTopologically, toAncestor, type StepState } from '../../core/run/run.ts';
import type { Checkpoint } from '../../core/run/transcript.ts';
import type { RunReader } from './reader.ts';

/** The fields of the checkout step's output that a patch needs. */
interface CheckoutOutput {
  project?: RawPath[];
  prefix?: string;
}

/**
 * Returns the run's final patch or, until there is one, the succeeded steps' changes as one patch against the pinned
 * commit. With `id`, returns that step's own or checkpointed changes. It needs neither git nor the repository.
 */
export async function buildPatch(reader: RunReader, id?: string): Promise<string> {
  reader.requireLog();
  const { run, stored } = reader;
  if (run.started && !run.started.workspace) {
    const fix = 'Give a run one with spec.workspace or --workspace DIR.';
    throw InputError.at('--patch', `run ${stored.name} has no workspace. ${fix}`);
  }
  const checkout = run.steps.get(CHECKOUT_STEP)?.output;
  const { project = [], prefix } = JSON.parse(checkout ? await reader.readText(checkout) : '{}') as CheckoutOutput;
  const patch = await (id === undefined ? buildRunPatch(reader, project) : buildStepPatch(reader, reader.getStep(id)));
  // `git apply` resolves paths from the repository root, and in a subfolder it silently skips paths outside it.
  return prefix ? prefixPatchPaths(patch, toRawPath(prefix)) : patch;
}

async function buildRunPatch(reader: RunReader, project: readonly RawPath[]): Promise<string> {
  const { run, stored } = reader;
  const final = run.steps.get(PATCH_STEP)?.output;
  if (final) return reader.readText(final);

  // A run that continues after a failed fan drops its items' changes. A run that stops there keeps them for a retry.
  const isIncluded = ({ step, item }: StepState): boolean =>
    isUserStep(step) && (item?.of.phase !== 'Failed' || run.failed.has(item.of));
  const steps = sortTopologically([...run.steps.values()].filter(isIncluded)).map((state) => toAncestor(run, state));
  const read = (payload: Payload): Promise<string> => reader.readText(payload);
  try {
    return await combinePatches(steps, read, (path) => isNote(path, project));
  } catch (error) {
    if (!(error instanceof PatchConflictError)) throw error;
    const what = `the changes of run ${stored.name} so far make no single patch: ${error.message}`;
    throw InputError.at('--patch', `${what}. Name a step to get its own changes.`);
  }
}

async function buildStepPatch(reader: RunReader, { changes, checkpoints, rejections }: StepState): Promise<string> {
  if (changes) return reader.readText(changes);
  if (rejections) return '';
  const turns = checkpoints.map((payload, at) => ({ id: `${at}`, dependsOn: [`${at - 1}`], changes: payload }));
  return combinePatches(turns, async (turn) => (JSON.parse(await reader.readText(turn)) as Checkpoint).changes ?? '');
}

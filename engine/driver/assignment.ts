import { isAgentTask, isPlanningStep } from '../../core/api/step-kinds.ts';
import { CHECKOUT_STEP } from '../../core/api/step.ts';
import { dropUnneededPatches } from '../../core/git/replay-plan.ts';
import { formatBytes, limits } from '../../core/limits.ts';
import type { PreparedAssignment } from '../../core/run/assignment.ts';
import { getPayloadBytes, type Payload } from '../../core/run/payload.ts';
import {
  findAncestors,
  getInputSteps,
  getStep,
  needsFiles,
  toAncestor,
  type LiveAttempt,
  type Run,
  type StepState,
} from '../../core/run/run.ts';
import { yieldsJson } from '../derive/derive.ts';

type Read = (payload: Payload) => Promise<string>;
type Workspace = PreparedAssignment['workspace'];

export class InputTooLargeError extends Error {}

/** Collects everything that a worker needs to run an attempt. Throws `InputTooLargeError`. */
export async function buildAssignment(
  name: string,
  run: Run,
  live: LiveAttempt,
  read: Read,
): Promise<PreparedAssignment> {
  const state = getStep(run, live.step);
  const { step, item } = state;
  const inputSteps = getInputSteps(run, state);
  const bytes = inputSteps.reduce((sum, { output }) => sum + getPayloadBytes(output), 0);
  if (bytes > limits.dependencyBytes) {
    const message = `the outputs of its ${inputSteps.length} dependencies come to ${formatBytes(bytes)}, and the limit for one step is ${formatBytes(limits.dependencyBytes)}. Have them write less, or join them in stages.`;
    throw new InputTooLargeError(message);
  }
  return {
    run: name,
    step,
    attempt: live.number,
    inputs: run.started?.inputs ?? {},
    item: item?.value,
    replies: [...state.replies],
    budgeted: run.budget !== undefined,
    failures: [...state.failures],
    trackRecord: isPlanningStep(step) ? run.started?.trackRecord : undefined,
    dependencies: inputSteps.map(toDependency),
    checkpoints: [...state.checkpoints],
    workspace: await buildWorkspaceAssignment(run, state, read),
  };
}

function toDependency(state: StepState): PreparedAssignment['dependencies'][number] {
  const { step, output, masked, phase, cause, failures } = state;
  const { id } = step.spec;
  if (output) return { id, output, json: yieldsJson(state) || undefined, masked };
  const printed = phase === 'Failed' ? failures.at(-1)?.output : undefined;
  const outcome = phase === 'Skipped' ? phase : 'Failed';
  return { id, output: { text: printed ?? '' }, phase: outcome, message: cause?.message };
}

/** Builds the part of an assignment that a step needs to prepare its workspace. */
export async function buildWorkspaceAssignment(run: Run, state: StepState, read: Read): Promise<Workspace> {
  const source = run.started?.workspace;
  if (!source) return undefined;
  const checkout = run.steps.get(CHECKOUT_STEP)?.output;
  const { step } = state;
  const all = findAncestors(run, step).map((ancestor) => toAncestor(run, ancestor));
  // An agent's prompt lists the files that each direct dependency changed.
  const listed = isAgentTask(step) ? step.dependsOn : [];
  const ancestors = needsFiles(step)
    ? dropUnneededPatches(all, listed)
    : all.map((ancestor) => ({ ...ancestor, snapshot: undefined }));
  const pinned = checkout && (await read(checkout));
  const commit = pinned && (JSON.parse(pinned) as { commit?: string }).commit;
  return { ...source, commit, ancestors, skipSnapshot: hasEquivalentSnapshot(run, state) };
}

/** Whether a sibling starts from the same files, and its snapshot reaches every step that this step's would. */
function hasEquivalentSnapshot(run: Run, state: StepState): boolean {
  if (state.item) return state.item.of.fan?.items.some(({ changes, snapshot }) => changes && snapshot) ?? false;
  const { step, dependants } = state;
  // The sibling must sort first in every dependant's dependencies, so that two steps never rely on each other.
  const firsts = new Set(dependants.map((each) => each.step.dependsOn.toSorted()[0]));
  const [id = step.spec.id] = firsts;
  if (firsts.size > 1 || id === step.spec.id) return false;
  const sibling = getStep(run, id);
  if (!needsFiles(sibling.step) || sibling.step.forEach) return false;
  const reports = sibling.phase === 'Running' || sibling.snapshot !== undefined;
  return reports && sibling.step.dependsOn.toSorted().join() === step.dependsOn.toSorted().join();
}

import { isAgentTask, isPlanningStep } from '../../core/api/step-kinds.ts';
import { CHECKOUT_STEP } from '../../core/api/step.ts';
import { dropUnneededPatches } from '../../core/git/replay-plan.ts';
import { formatBytes, KiB, limits } from '../../core/limits.ts';
import { setAssignmentText, type Assignment, type DependencyOutput } from '../../core/run/assignment.ts';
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
import type { Checkpoint } from '../../core/run/transcript.ts';
import { yieldsJson } from '../derive/derive.ts';
import type { BlobPayload } from '../log/payloads.ts';
import { estimateJsonLength } from './memory.ts';

type ReadPayload = (payload: Payload) => Promise<string>;

/**
 * An assignment whose long texts are replaced by empty strings. The worker fetches the listed blobs to fill them in.
 */
export interface PreparedAssignment {
  assignment: Assignment;
  blobs: { path: string[]; payload: BlobPayload }[];
}

/** An assignment up to this size does not count against the memory budget, because there is at most one per attempt. */
const SMALL_BYTES = 16 * KiB;

export class InputTooLargeError extends Error {}

/** Collects everything that a worker needs to run an attempt. Throws `InputTooLargeError`. */
export async function buildAssignment(
  name: string,
  run: Run,
  live: LiveAttempt,
  read: ReadPayload,
): Promise<PreparedAssignment> {
  const state = getStep(run, live.step);
  const { step, item } = state;
  const inputSteps = getInputSteps(run, state);
  checkSize(inputSteps);
  const blobs: PreparedAssignment['blobs'] = [];
  // Checkpoints are not validated here. The worker does that, and it is from the run's own release, which this
  // controller may not be.
  const checkpoints = state.checkpoints.map((payload, at): Checkpoint => {
    if ('text' in payload) return JSON.parse(payload.text) as Checkpoint;
    blobs.push({ path: ['checkpoints', String(at)], payload });
    return { messages: [] };
  });
  const known = {
    run: name,
    step,
    attempt: live.number,
    inputs: run.started?.inputs ?? {},
    item: item?.value,
    replies: [...state.replies],
    budgeted: run.budget !== undefined,
    failures: [...state.failures],
    trackRecord: isPlanningStep(step) ? run.started?.trackRecord : undefined,
    dependencies: extractBlobs(inputSteps.map(toDependencyOutput), ['dependencies'], blobs) as DependencyOutput[],
    checkpoints,
  };
  const workspace = extractBlobs(await buildWorkspaceAssignment(run, state, read), ['workspace'], blobs);
  return { assignment: { ...known, workspace: workspace as Assignment['workspace'] }, blobs };
}

/** Estimates the size of the assignment message. Returns 0 for a small one. */
export function estimateAssignmentBytes({ assignment, blobs }: PreparedAssignment, withBlobs: boolean): number {
  const bytes = blobs.reduce(
    (sum, { payload }) => sum + (withBlobs ? payload.bytes : 0),
    estimateJsonLength(assignment),
  );
  return bytes > SMALL_BYTES ? bytes : 0;
}

/** Inlines every blob, for workers of the previous release, which cannot fetch blobs. */
export async function inlineBlobs(
  { assignment, blobs }: PreparedAssignment,
  read: ReadPayload,
): Promise<PreparedAssignment> {
  const whole = structuredClone(assignment);
  for (const { path, payload } of blobs) setAssignmentText(whole, path, await read(payload));
  return { assignment: whole, blobs: [] };
}

function checkSize(dependencies: readonly StepState[]): void {
  const bytes = dependencies.reduce((sum, { output }) => sum + getPayloadBytes(output), 0);
  if (bytes <= limits.dependencyBytes) return;
  throw new InputTooLargeError(
    `the outputs of its ${dependencies.length} dependencies come to ${formatBytes(bytes)}, and the limit for one step is ${formatBytes(limits.dependencyBytes)}. Have them write less, or join them in stages.`,
  );
}

function toDependencyOutput(state: StepState): WithPayloads<DependencyOutput> {
  const { step, output, masked, phase, cause, failures } = state;
  const { id } = step.spec;
  if (output) return { id, output, json: yieldsJson(state) || undefined, masked };
  const printed = phase === 'Failed' ? failures.at(-1)?.output : undefined;
  return { id, output: printed ?? '', phase: phase === 'Skipped' ? phase : 'Failed', message: cause?.message };
}

/**
 * Replaces each payload in the value by its text. A blob payload becomes an empty string and is appended to `blobs`.
 */
function extractBlobs(value: unknown, path: string[], blobs: PreparedAssignment['blobs']): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if ('text' in value) return value.text;
  if ('blob' in value) {
    blobs.push({ path, payload: value as BlobPayload });
    return '';
  }
  const inner = (item: unknown, key: string | number): unknown => extractBlobs(item, [...path, String(key)], blobs);
  if (Array.isArray(value)) return value.map(inner);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inner(item, key)]));
}

/** `T`, except that any string may be a `Payload`. The worker receives the payload's text in its place. */
type WithPayloads<T> = T extends string
  ? T | Payload
  : T extends object
    ? { [Key in keyof T]: WithPayloads<T[Key]> }
    : T;

/** Builds the part of an assignment that a step needs to prepare its workspace. */
export async function buildWorkspaceAssignment(
  run: Run,
  state: StepState,
  read: (body: Payload) => Promise<string>,
): Promise<WithPayloads<Assignment['workspace']>> {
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

/**
 * Whether another step starts from the same files, and its snapshot reaches every step that this step's snapshot would.
 */
function hasEquivalentSnapshot(run: Run, state: StepState): boolean {
  if (state.item) return state.item.of.fan?.items.some(({ changes, snapshot }) => changes && snapshot) ?? false;
  const { step, dependants } = state;
  // The sibling must be the first dependency of every dependant. This tie-break stops two steps from each relying on
  // the other.
  const firsts = new Set(dependants.map((each) => each.step.dependsOn.toSorted()[0]));
  const [id = step.spec.id] = firsts;
  if (firsts.size > 1 || id === step.spec.id) return false;
  const sibling = getStep(run, id);
  const reports =
    needsFiles(sibling.step) &&
    !sibling.step.forEach &&
    (sibling.phase === 'Running' || sibling.snapshot !== undefined);
  return reports && sibling.step.dependsOn.toSorted().join() === step.dependsOn.toSorted().join();
}

import { formatBytes, KiB, limits } from '../../core/limits.ts';
import { putText } from '../../core/run/assignment.ts';
import type { Assignment, Dependency } from '../../core/run/assignment.ts';
import { sizeOf } from '../../core/run/blob.ts';
import type { Body } from '../../core/run/entry.ts';
import { shownTo } from '../../core/run/lineage.ts';
import { stepOf } from '../../core/run/run.ts';
import type { LiveAttempt, Run, StepState } from '../../core/run/run.ts';
import type { Checkpoint } from '../../core/run/transcript.ts';
import type { BlobBody } from '../store/bodies.ts';
import { yieldsJson } from './derive.ts';
import { lengthOf } from './memory.ts';
import { workspaceBrief } from './workspace-brief.ts';
import type { WithBodies } from './workspace-brief.ts';

type Read = (body: Body) => Promise<string>;

/** An assignment without its long texts. Each of those is empty there, and the worker fetches it. */
export interface Brief {
  assignment: Assignment;
  blobs: { path: string[]; body: BlobBody }[];
}

/** A smaller assignment needs no room of its own: there is at most one for each attempt. */
const SMALL_BYTES = 16 * KiB;

export class TooMuchInput extends Error {}

/** Gathers what a worker needs for its attempt. Throws `TooMuchInput`. */
export async function brief(name: string, run: Run, live: LiveAttempt, read: Read): Promise<Brief> {
  const state = stepOf(run, live.step);
  const { step, item } = state;
  const shown = shownTo(run, state);
  checkSize(shown);
  const blobs: Brief['blobs'] = [];
  // The worker that wrote these checks them. It is of the run's own release, which this controller may not be.
  const checkpoints = state.checkpoints.map((body, at): Checkpoint => {
    if ('text' in body) return JSON.parse(body.text) as Checkpoint;
    blobs.push({ path: ['checkpoints', String(at)], body });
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
    trackRecord: step.work.kind === 'plan' ? run.started?.trackRecord : undefined,
    dependencies: withoutBlobs(shown.map(dependencyOf), ['dependencies'], blobs) as Dependency[],
    checkpoints,
  };
  const workspace = withoutBlobs(await workspaceBrief(run, state, read), ['workspace'], blobs);
  return { assignment: { ...known, workspace: workspace as Assignment['workspace'] }, blobs };
}

/** About how much the message holds, or 0 for a small one. */
export function sizeOfBrief({ assignment, blobs }: Brief, withBlobs: boolean): number {
  const bytes = blobs.reduce((sum, { body }) => sum + (withBlobs ? body.bytes : 0), lengthOf(assignment));
  return bytes > SMALL_BYTES ? bytes : 0;
}

/** The whole assignment, for a worker of the last release, which fetches nothing. */
export async function withBlobTexts({ assignment, blobs }: Brief, read: Read): Promise<Brief> {
  const whole = structuredClone(assignment);
  for (const { path, body } of blobs) putText(whole, path, await read(body));
  return { assignment: whole, blobs: [] };
}

function checkSize(dependencies: readonly StepState[]): void {
  const bytes = dependencies.reduce((sum, { output }) => sum + sizeOf(output), 0);
  if (bytes <= limits.dependencyBytes) return;
  throw new TooMuchInput(
    `the outputs of its ${dependencies.length} dependencies come to ${formatBytes(bytes)}, and the limit for one step is ${formatBytes(limits.dependencyBytes)}. Have them write less, or join them in stages.`,
  );
}

function dependencyOf(state: StepState): WithBodies<Dependency> {
  const { step, output, masked, phase, cause, failures } = state;
  const { id } = step.spec;
  if (output) return { id, output, json: yieldsJson(state) || undefined, masked };
  const printed = phase === 'Failed' ? failures.at(-1)?.output : undefined;
  return { id, output: printed ?? '', phase: phase === 'Skipped' ? phase : 'Failed', message: cause?.message };
}

/** The value with a text for each body in it. A blob's is empty, and the blob is added to `blobs`. */
function withoutBlobs(value: unknown, path: string[], blobs: Brief['blobs']): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if ('text' in value) return value.text;
  if ('blob' in value) {
    blobs.push({ path, body: value as BlobBody });
    return '';
  }
  const inner = (item: unknown, key: string | number): unknown => withoutBlobs(item, [...path, String(key)], blobs);
  if (Array.isArray(value)) return value.map(inner);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inner(item, key)]));
}

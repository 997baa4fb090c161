import { formatBytes, MiB } from '../../core/limits.ts';
import type { Assignment, Dependency } from '../../core/run/assignment.ts';
import type { Body } from '../../core/run/entry.ts';
import { shownTo } from '../../core/run/lineage.ts';
import { stepOf } from '../../core/run/run.ts';
import type { LiveAttempt, Run, StepState } from '../../core/run/run.ts';
import type { Checkpoint } from '../../core/run/transcript.ts';
import { yieldsJson } from './derive.ts';
import { workspaceBrief } from './workspace-brief.ts';

type Read = (body: Body) => Promise<string>;

/** An assignment is one message, which the controller and the worker each hold several times over. */
const MOST_DEPENDENCY_BYTES = 128 * MiB;

export class TooMuchInput extends Error {}

/** Gathers what a worker needs for its attempt. Throws `TooMuchInput`. */
export async function brief(name: string, run: Run, live: LiveAttempt, read: Read): Promise<Assignment> {
  const state = stepOf(run, live.step);
  const { step, item } = state;
  const shown = shownTo(run, state);
  checkSize(shown);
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
  };
  const [dependencies, texts, workspace] = await Promise.all([
    Promise.all(shown.map((each) => dependencyOf(each, read))),
    Promise.all(state.checkpoints.map(read)),
    workspaceOf(run, state, read),
  ]);
  // The worker that wrote these checks them. It is of the run's own release, which this controller may not be.
  return { ...known, dependencies, workspace, checkpoints: texts.map((text) => JSON.parse(text) as Checkpoint) };
}

function checkSize(dependencies: readonly StepState[]): void {
  const sizeOf = (body: Body): number => ('text' in body ? Buffer.byteLength(body.text) : body.bytes);
  const bytes = dependencies.reduce((sum, { output }) => sum + (output ? sizeOf(output) : 0), 0);
  if (bytes <= MOST_DEPENDENCY_BYTES) return;
  throw new TooMuchInput(
    `the outputs of its ${dependencies.length} dependencies come to ${formatBytes(bytes)}, and the limit for one step is ${formatBytes(MOST_DEPENDENCY_BYTES)}. Have them write less, or join them in stages.`,
  );
}

async function dependencyOf(state: StepState, read: Read): Promise<Dependency> {
  const { step, output, phase, cause, failures } = state;
  const { id } = step.spec;
  if (output) return { id, output: await read(output), json: yieldsJson(state) || undefined };
  const printed = phase === 'Failed' ? failures.at(-1)?.output : undefined;
  return { id, output: printed ?? '', phase: phase === 'Skipped' ? phase : 'Failed', message: cause?.message };
}

async function workspaceOf(run: Run, state: StepState, read: Read): Promise<Assignment['workspace']> {
  return (await withTexts(await workspaceBrief(run, state, read), read)) as Assignment['workspace'];
}

async function withTexts(value: unknown, read: Read): Promise<unknown> {
  if (typeof value !== 'object' || value === null) return value;
  if ('text' in value || 'blob' in value) return read(value as Body);
  if (Array.isArray(value)) return Promise.all(value.map((item) => withTexts(item, read)));
  const fields = Object.entries(value).map(async ([key, inner]) => [key, await withTexts(inner, read)]);
  return Object.fromEntries(await Promise.all(fields));
}

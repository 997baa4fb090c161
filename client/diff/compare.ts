import pLimit from 'p-limit';
import { CHECKOUT_STEP, PATCH_STEP } from '../../core/api/step.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { Rerun } from '../../core/run/events.ts';
import { getRunOutput } from '../../core/run/run.ts';
import { didYouMean, formatCount } from '../../core/text.ts';
import { buildPatch } from '../runs/patch.ts';
import { RunReader } from '../runs/reader.ts';
import type { RunRepository, StoredRun } from '../runs/stored-run.ts';
import { RunTimeline } from '../runs/timeline.ts';
import type { RunWithTimeline } from '../runs/transcript.ts';
import { formatCommandLine } from '../text.ts';
import { compareCatalogs } from './catalogs.ts';
import {
  mapBoth,
  readBoth,
  type DetailedStepComparison,
  type RunComparison,
  type StepComparison,
  type StepSide,
} from './comparison.ts';
import { worstFirst } from './format.ts';
import { buildRunSide, type RunPair } from './sides.ts';
import {
  buildStepDetail,
  compareStepPair,
  diffPatches,
  pairSteps,
  readBothTexts,
  type ComparisonContext,
  type StepPair,
} from './steps.ts';
import { diffNamed, diffOutputs } from './text-diff.ts';
import { buildReachedTest, decideVerdict } from './verdict.ts';

const READ_CONCURRENCY = 8;
const MAX_DETAILS = 100;

export interface CompareOptions {
  strict?: boolean;
  /** Include the details of each step that differs. */
  full?: boolean;
}

/** Reads the two runs to compare. With only one name, that run must be a rerun, and is compared with its origin. */
export async function readRunPair(
  repository: RunRepository,
  name: string,
  later: string | undefined,
  signal: AbortSignal,
): Promise<RunPair> {
  const readNamed = async (each: string): Promise<RunWithTimeline> => readRun(await repository.find(each), signal);
  if (later !== undefined) return readBoth({ before: name, after: later }, readNamed);
  const after = await readNamed(name);
  const { stored, run } = after.reader;
  after.reader.requireLog();
  const rerun = run.started?.rerun;
  const origin = rerun && (await repository.find(rerun.of));
  if (rerun && origin && isOrigin(origin, rerun)) return { before: await readRun(origin, signal), after };
  const deleted = `was made from a run "${rerun?.of}" that was deleted, and the run of that name is now another`;
  const why = rerun ? deleted : run.started ? 'is not a rerun' : 'has not started';
  const command = formatCommandLine('diff', ['EARLIER', stored.name], stored.flags);
  throw InputError.at(`run ${stored.name}`, `${why}, so it has no origin to compare with. Name both runs: ${command}`);
}

async function readRun(stored: StoredRun, signal: AbortSignal): Promise<RunWithTimeline> {
  const [reader, timeline] = [new RunReader(stored, signal), new RunTimeline()];
  for (const commit of await reader.refresh()) timeline.add(commit);
  return { reader, timeline };
}

export async function compareRuns(runs: RunPair, options: CompareOptions = {}): Promise<RunComparison> {
  const { strict = false, full } = options;
  const { pairs, context } = await prepareComparison(runs);
  const limit = pLimit(READ_CONCURRENCY);
  const compared = await limit.map(pairs, async (pair) => ({ pair, step: await compareStepPair(pair, context) }));
  const steps = compared.map(({ step }) => step);
  const sides = mapBoth(runs, ({ reader }, side) => buildRunSide(reader, steps, side));
  const detailed = compared
    .filter(({ step }) => full && step.outcome !== 'Same')
    .sort((a, b) => worstFirst(a.step, b.step));
  const inputs = mapBoth(runs, ({ reader }) => new Map(Object.entries(reader.run.started?.inputs ?? {})));
  const { skills, agents, warnings } = context.catalogs;
  const patches = await readBoth(runs, readPatch);
  const hasPatches = patches.before.text !== undefined && patches.after.text !== undefined;
  const notes = [
    sides.before.name === sides.after.name && `${sides.after.name} is compared with itself.`,
    warnAboutOrigin(runs),
    await warnAboutCommits(runs),
    warnAboutTotals(steps),
    ...new Set([patches.before.warning, patches.after.warning]),
    detailed.length > MAX_DETAILS &&
      `Only the worst ${MAX_DETAILS} of the ${formatCount(detailed.length, 'step')} that differ are given in detail.`,
  ];
  return {
    ...sides,
    verdict: decideVerdict(sides, steps, strict),
    skills,
    agents,
    inputs: diffNamed(inputs, diffOutputs),
    steps,
    output: diffOutputs(await readBothTexts(runs, getRunOutput)),
    patch: diffPatches(hasPatches ? mapBoth(patches, ({ text }) => text) : {}),
    details: await limit.map(detailed.slice(0, MAX_DETAILS), ({ pair, step }) => buildStepDetail(pair, step, runs)),
    warnings: [...warnings, ...notes.filter((warning) => warning !== false)],
  };
}

/** Compares one step in detail. It returns two results if an item was removed and another moved to its index. */
export async function compareStepInDetail(runs: RunPair, id: string): Promise<DetailedStepComparison[]> {
  const { pairs, context } = await prepareComparison(runs);
  const own = pairs.filter((pair) => pair.id === id);
  const found = own.length > 0 ? own : pairs.filter(({ before }) => before?.step.spec.id === id);
  if (found.length > 0)
    return Promise.all(found.map(async (pair) => buildStepDetail(pair, await compareStepPair(pair, context), runs)));
  const { before, after } = mapBoth(runs, ({ reader }) => reader.stored.name);
  const ids = pairs.map((pair) => pair.id);
  const fix = didYouMean(id, ids) || ' Leave the step out to see them all.';
  throw InputError.at(`runs ${before} and ${after}`, `neither has a step "${id}".${fix}`);
}

async function prepareComparison(runs: RunPair): Promise<{ pairs: StepPair[]; context: ComparisonContext }> {
  for (const { reader } of [runs.before, runs.after]) reader.requireLog();
  const pairs = pairSteps(mapBoth(runs, ({ reader }) => reader.run));
  const reached = buildReachedTest(runs.after.reader.run);
  return { pairs, context: { runs, catalogs: await compareCatalogs(runs), reached } };
}

/** A run that has not succeeded has no final patch, but may still have changed files. */
async function readPatch({ reader }: RunWithTimeline): Promise<{ text?: string; warning: string | false }> {
  const { run, stored } = reader;
  if (!run.started?.workspace) return { text: '', warning: false };
  const noPatch = !run.steps.get(PATCH_STEP)?.output && `${stored.name} has no final patch`;
  try {
    return { text: await buildPatch(reader), warning: noPatch && `${noPatch}, so its changes so far are compared.` };
  } catch (error) {
    if (!noPatch || !(error instanceof InputError)) throw error;
    return { warning: `${noPatch}, and its steps' changes conflict, so the patches are not compared.` };
  }
}

async function warnAboutCommits(runs: RunPair): Promise<string | false> {
  const checkouts = await readBothTexts(runs, (run) => run.steps.get(CHECKOUT_STEP)?.output);
  const getCommit = (text = '{}'): string | undefined => (JSON.parse(text) as { commit?: string }).commit?.slice(0, 12);
  const { before, after } = mapBoth(checkouts, getCommit);
  if (!before || !after || before === after) return false;
  return `The workspaces started from different commits: ${before} and ${after}.`;
}

/** A step that never ran must not look like a saving. */
function warnAboutTotals(steps: readonly StepComparison[]): string | false {
  const calledModel = (side: StepSide | null): boolean => Boolean(side?.turns && side.attempts);
  const oneSided = steps.filter(({ before, after }) => calledModel(before) !== calledModel(after)).length;
  const count = formatCount(oneSided, 'step');
  return oneSided > 0 && `The totals are not of the same work: ${count} called a model in only one of the runs.`;
}

/** Whether this is the run that the rerun was made from, and not a newer run with the same name. */
function isOrigin({ name, uid }: StoredRun, rerun: Rerun): boolean {
  return name === rerun.of && uid === rerun.uid;
}

/** Warns if the earlier run merely has the same name as the later run's origin. */
function warnAboutOrigin({ before, after }: RunPair): string | false {
  const { stored } = before.reader;
  const rerun = after.reader.run.started?.rerun;
  if (stored.name !== rerun?.of || isOrigin(stored, rerun)) return false;
  return `${after.reader.stored.name} was made from another run named ${stored.name}, which was deleted.`;
}

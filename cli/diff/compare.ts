import pLimit from 'p-limit';
import { didYouMean, InputError } from '../../core/input/problem.ts';
import { count } from '../../core/input/text.ts';
import { outputOf } from '../../core/run/run.ts';
import { CHECKOUT_STEP, PATCH_STEP } from '../../core/workflow/step.ts';
import type { Logged } from '../runs/conversation.ts';
import { patchOf } from '../runs/patch.ts';
import { mapBoth, readBoth } from './both.ts';
import { compareCatalogs } from './catalogs.ts';
import type { Both, Comparison, StepComparison, StepInDetail, StepSide } from './comparison.ts';
import { onOrigin } from './origin.ts';
import { pairSteps } from './pair.ts';
import type { Pair } from './pair.ts';
import { diffPatches } from './patches.ts';
import { runSideOf } from './sides.ts';
import { compareStep, detailOf, readTexts } from './step.ts';
import type { Context } from './step.ts';
import { diffNamed, diffOutputs } from './text-diff.ts';
import { reachOf, verdictOn } from './verdict.ts';
import { worstFirst } from './words.ts';

const READS_AT_ONCE = 8;
const MOST_DETAILS = 100;

export interface CompareOptions {
  strict?: boolean;
  /** Gives each step that differs in detail. */
  full?: boolean;
}

export async function compareRuns(
  runs: Both<Logged>,
  { strict = false, full }: CompareOptions = {},
): Promise<Comparison> {
  const { pairs, context } = await prepare(runs);
  const compared = await pLimit(READS_AT_ONCE).map(pairs, async (pair) => ({
    pair,
    step: await compareStep(pair, context),
  }));
  const steps = compared.map(({ step }) => step);
  const sides = mapBoth(runs, ({ view }, side) => runSideOf(view, steps, side));
  const wanted = compared
    .filter(({ step }) => full && step.outcome !== 'Same')
    .sort((a, b) => worstFirst(a.step, b.step));
  const inputs = mapBoth(runs, ({ view }) => new Map(Object.entries(view.run.started?.inputs ?? {})));
  const { skills, agents, warnings } = context.catalogs;
  const patches = await readBoth(runs, readPatch);
  const cautions = [
    sides.before.name === sides.after.name && `${sides.after.name} is compared with itself.`,
    onOrigin(runs),
    await onCommits(runs),
    onTotals(steps),
    ...new Set([patches.before.caution, patches.after.caution]),
    wanted.length > MOST_DETAILS &&
      `Only the worst ${MOST_DETAILS} of the ${count(wanted.length, 'step')} that differ are given in detail.`,
  ];
  return {
    ...sides,
    verdict: verdictOn(sides, steps, strict),
    skills,
    agents,
    inputs: diffNamed(inputs, diffOutputs),
    steps,
    output: diffOutputs(await readTexts(runs, outputOf)),
    patch: diffPatches(
      patches.before.text === undefined || patches.after.text === undefined ? {} : mapBoth(patches, ({ text }) => text),
    ),
    details: await pLimit(READS_AT_ONCE).map(wanted.slice(0, MOST_DETAILS), ({ pair, step }) =>
      detailOf(pair, step, runs),
    ),
    warnings: [...warnings, ...cautions.filter((caution) => caution !== false)],
  };
}

/** The step of this id in detail. There are two where an item was removed, and another has moved to its place. */
export async function compareOne(runs: Both<Logged>, id: string): Promise<StepInDetail[]> {
  const { pairs, context } = await prepare(runs);
  const own = pairs.filter((pair) => pair.id === id);
  const found = own.length > 0 ? own : pairs.filter(({ before }) => before?.step.spec.id === id);
  if (found.length > 0)
    return Promise.all(found.map(async (pair) => detailOf(pair, await compareStep(pair, context), runs)));
  const { before, after } = mapBoth(runs, ({ view }) => view.stored.name);
  const ids = pairs.map((pair) => pair.id);
  const mend = didYouMean(id, ids) || ' Leave the step out to see them all.';
  throw InputError.at(`runs ${before} and ${after}`, `neither has a step "${id}".${mend}`);
}

async function prepare(runs: Both<Logged>): Promise<{ pairs: Pair[]; context: Context }> {
  for (const { view } of [runs.before, runs.after]) view.needLog();
  const pairs = pairSteps(mapBoth(runs, ({ view }) => view.run));
  return { pairs, context: { runs, catalogs: await compareCatalogs(runs), reached: reachOf(runs.after.view.run) } };
}

/** A run that has not succeeded has no final patch, which does not mean that it changed nothing. */
async function readPatch({ view }: Logged): Promise<{ text?: string; caution: string | false }> {
  const { run, stored } = view;
  if (!run.started?.workspace) return { text: '', caution: false };
  const lacks = !run.steps.get(PATCH_STEP)?.output && `${stored.name} has no final patch`;
  try {
    return { text: await patchOf(view), caution: lacks && `${lacks}, so its changes so far are compared.` };
  } catch (error) {
    if (!lacks || !(error instanceof InputError)) throw error;
    return { caution: `${lacks}, and its steps' changes conflict, so the patches are not compared.` };
  }
}

async function onCommits(runs: Both<Logged>): Promise<string | false> {
  const checkouts = await readTexts(runs, (run) => run.steps.get(CHECKOUT_STEP)?.output);
  const { before, after } = mapBoth(checkouts, (text = '{}') =>
    (JSON.parse(text) as { commit?: string }).commit?.slice(0, 12),
  );
  if (!before || !after || before === after) return false;
  return `The workspaces started from different commits: ${before} and ${after}.`;
}

/** A step that did not get to work is no saving. */
function onTotals(steps: readonly StepComparison[]): string | false {
  const worked = (side: StepSide | null): boolean => Boolean(side?.turns && side.attempts);
  const alone = steps.filter(({ before, after }) => worked(before) !== worked(after)).length;
  return (
    alone > 0 && `The totals are not of the same work: ${count(alone, 'step')} called a model in only one of the runs.`
  );
}

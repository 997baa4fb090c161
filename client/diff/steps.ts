// Pairs the steps of two runs, and compares each pair.
import { isDeepStrictEqual } from 'node:util';
import { toItemId } from '../../core/api/step.ts';
import { sha256Hex } from '../../core/digest.ts';
import { listPatchFiles } from '../../core/git/patch-text.ts';
import type { Payload } from '../../core/run/payload.ts';
import type { Run, StepState } from '../../core/run/run.ts';
import { isStepVisible } from '../../core/run/summary.ts';
import { pairFanItems } from '../../engine/reuse/compare.ts';
import { readLastAnswer, readStoredPrompt, type StoredPrompt } from '../runs/transcript.ts';
import { toSortedYaml, type CatalogChanges } from './catalogs.ts';
import {
  DIFF_SIDES,
  hasBoth,
  mapBoth,
  readBoth,
  type BeforeAfter,
  type DetailedStepComparison,
  type DiffSide,
  type NamedDiffs,
  type StepAspect,
  type StepComparison,
  type StepSide,
  type TextDiff,
} from './comparison.ts';
import { buildStepSide, type RunPair } from './sides.ts';
import { diffNamed, diffOutputs, diffTexts, noteOnlyDiff } from './text-diff.ts';
import { decideComparisonOutcome } from './verdict.ts';

/** A step in one or both runs. `id` is its id in the later run, if it exists there. */
export interface StepPair extends Partial<BeforeAfter<StepState>> {
  id: string;
}

export interface ComparisonContext {
  runs: RunPair;
  catalogs: CatalogChanges;
  reached: (state?: StepState) => boolean;
}

type PromptPart = 'system' | 'user';
type StepStates = BeforeAfter<StepState | undefined>;

/** Pairs steps by id, each fan followed by its items. System steps are included if either run shows them. */
export function pairSteps({ before, after }: BeforeAfter<Run>): StepPair[] {
  const ids = [after, before].flatMap(({ steps }) => [...steps].flatMap(([id, { item }]) => (item ? [] : id)));
  return [...new Set(ids)]
    .map((id) => ({ id, before: before.steps.get(id), after: after.steps.get(id) }))
    .filter((pair) => [pair.before, pair.after].some((state) => state && isStepVisible(state)))
    .flatMap((pair) => [pair, ...pairItemsOfFan(pair, before)]);
}

/** Pairs items by value, so that inserting one does not shift the others. The rest are paired by index. */
function pairItemsOfFan({ id, before, after }: StepPair, past: Run): StepPair[] {
  const [earlier, later] = [before?.fan?.items ?? [], after?.fan?.items ?? []];
  const values = later.map(({ item }) => item?.value ?? '');
  const sameValue = pairFanItems(id, values, past);
  const unpaired = new Set<StepState | undefined>(earlier);
  for (const state of sameValue) unpaired.delete(state);
  const pairs = later.map((state, at) => {
    const sameIndex = earlier[at];
    const other = sameValue[at] ?? (unpaired.delete(sameIndex) ? sameIndex : undefined);
    return { id: toItemId(id, at), before: other, after: state };
  });
  const removed = earlier.filter((state) => unpaired.has(state));
  return [...pairs, ...removed.map((state) => ({ id: state.step.spec.id, before: state }))];
}

/** Reads the step's prompts, but not its outputs. */
export async function compareStepPair(pair: StepPair, context: ComparisonContext): Promise<StepComparison> {
  const { id, before, after } = pair;
  const states = { before, after };
  const sides = mapBoth(states, (state, side) => (state ? buildStepSide(state, context.runs[side].reader.run) : null));
  const differs = hasBoth(states) && hasBoth(sides) ? await findDifferingAspects(states, sides, context) : [];
  const outcome = decideComparisonOutcome(sides, differs.length > 0, context.reached(before));
  return { id, outcome, differs, ...sides };
}

async function findDifferingAspects(
  states: BeforeAfter<StepState>,
  sides: BeforeAfter<StepSide>,
  { runs, catalogs }: ComparisonContext,
): Promise<StepAspect[]> {
  const { before, after } = sides;
  const prompts = await readPrompts(states, runs);
  const [old, now] = [states.before, states.after];
  const bothEnded = [before, after].every(({ phase }) => phase === 'Succeeded' || phase === 'Failed');
  const edited = catalogs.skills.some(({ id, change }) => change === 'Changed' && after.skills.includes(id));
  const found: Record<StepAspect, boolean> = {
    definition: differsBy(states, getStepDefinition),
    item: differsBy(states, ({ item }) => item?.value),
    agent: before.agent !== after.agent || catalogs.changedAgents.has(after.agent ?? ''),
    skills:
      edited ||
      differsBy(states, ({ step }) => step.spec.skills) ||
      Boolean(old.skills && now.skills && old.skills.digest !== now.skills.digest),
    prompt: promptDiffers(prompts, 'system') || promptDiffers(prompts, 'user'),
    output: bothEnded && differsBy(states, ({ output }) => toComparableContent(output)),
    changes: bothEnded && differsBy(states, ({ changes }) => toComparableContent(changes)),
    checks: bothEnded && differsBy(sides, ({ checks }) => checks.map(({ name, result }) => [name, result])),
    attempts: bothEnded && before.attempts !== after.attempts,
  };
  return (Object.keys(found) as StepAspect[]).filter((aspect) => found[aspect]);
}

const differsBy = <T>({ before, after }: BeforeAfter<T>, of: (value: T) => unknown): boolean =>
  !isDeepStrictEqual(of(before), of(after));

/** Blobs are content-addressed, so comparing their names is enough. */
const toComparableContent = (payload: Payload | undefined): object | undefined =>
  payload && ('blob' in payload ? { blob: payload.blob } : payload);

/** The step as its author wrote it, without the router's explanations. An item has the definition of its fan. */
function getStepDefinition({ step: { spec, work, wave: _wave, toolContainer, ...rest } }: StepState): object {
  const { id: _id, catalog: _catalog, ...uses } = spec;
  return { ...uses, ...work, routed: undefined, ...rest, ...toolContainer, onlyHttpServers: undefined };
}

function readPrompts(states: StepStates, runs: RunPair): Promise<BeforeAfter<StoredPrompt | undefined>> {
  return readBoth(states, async (state, side) => state && readStoredPrompt(runs[side], state, 'first'));
}

/** A step that never called a model in one of the runs has no prompt to compare. */
function promptDiffers({ before, after }: BeforeAfter<StoredPrompt | undefined>, part: PromptPart): boolean {
  const digest = ({ prompt, expired }: StoredPrompt): string =>
    prompt ? sha256Hex(prompt[part]) : expired[`${part}Digest`];
  return before !== undefined && after !== undefined && digest(before) !== digest(after);
}

export async function buildStepDetail(
  { before, after }: StepPair,
  step: StepComparison,
  runs: RunPair,
): Promise<DetailedStepComparison> {
  const states = { before, after };
  const prompts = await readPrompts(states, runs);
  const promptDiff = (part: PromptPart): TextDiff | null => {
    if (before && after && !promptDiffers(prompts, part)) return null;
    const expired = DIFF_SIDES.filter((side) => prompts[side]?.expired);
    const names = expired.map((side) => runs[side].reader.stored.name).join(' and ');
    if (names) return noteOnlyDiff(`The text has expired in ${names}, and only its digest is kept.`);
    return diffTexts(mapBoth(prompts, (each) => each?.prompt?.[part]));
  };
  return {
    ...step,
    definition: diffTexts(mapBoth(states, (state) => state && toSortedYaml(getStepDefinition(state)))),
    item: diffOutputs(mapBoth(states, (state) => state?.item?.value)),
    system: promptDiff('system'),
    user: promptDiff('user'),
    output: await diffStepOutputs(states, step, runs),
    changes: diffPatches(await readBothTexts(runs, (_, side) => states[side]?.changes)),
  };
}

/** Reads the text of the payload that `pick` selects in each run. */
export function readBothTexts(
  runs: RunPair,
  pick: (run: Run, side: DiffSide) => Payload | undefined,
): Promise<BeforeAfter<string | undefined>> {
  return readBoth(runs, async ({ reader }, side) => {
    const payload = pick(reader.run, side);
    return payload && reader.readText(payload);
  });
}

/** An answer that failed a check is not an output, but it is shown because the user needs to see it. */
async function diffStepOutputs(states: StepStates, step: StepComparison, runs: RunPair): Promise<TextDiff | null> {
  const outputs = await readBothTexts(runs, (_, side) => states[side]?.output);
  const failedCheck = (side: DiffSide): boolean =>
    step[side]?.checks.some(({ result }) => result === 'Failed') ?? false;
  const refused = await readBoth(states, async (state, side) =>
    state && failedCheck(side) ? readLastAnswer(runs[side], state) : undefined,
  );
  const diff = diffOutputs(mapBoth(outputs, (output, side) => output ?? refused[side]));
  const notes = DIFF_SIDES.filter((side) => refused[side] !== undefined).map(
    (side) => `${runs[side].reader.stored.name} has no output: this is the answer that its check refused.`,
  );
  if (diff) return { hunks: diff.hunks, notes: [...notes, ...diff.notes] };
  return notes.length === 1 ? noteOnlyDiff('The answer is the same, and a check refused it in one run.') : null;
}

export function diffPatches({ before = '', after = '' }: Partial<BeforeAfter<string>>): NamedDiffs {
  return diffNamed({ before: splitPatchByFile(before), after: splitPatchByFile(after) });
}

/** A binary file's change is represented by its `index` line, which identifies the content. */
function splitPatchByFile(patch: string): Map<string, string> {
  const files = patch.split(/(?<=\n)(?=diff --git )/).filter(Boolean);
  return new Map(
    files.map((file) => {
      const hunksAt = file.indexOf('\n@@ ') + 1;
      const [head = ''] = (hunksAt ? file.slice(0, hunksAt) : file).split(/(?<=\nGIT binary patch\n)/);
      const names = hunksAt ? /^(?:diff --git|index|---|\+\+\+) .*\n/gm : /^diff --git .*\n/;
      return [listPatchFiles(head)[0] ?? '', head.replace(names, '') + (hunksAt ? file.slice(hunksAt) : '')];
    }),
  );
}

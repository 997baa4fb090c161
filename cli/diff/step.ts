import { isDeepStrictEqual } from 'node:util';
import { digestOf } from '../../core/digest.ts';
import type { Body } from '../../core/run/entry.ts';
import type { Run, StepState } from '../../core/run/run.ts';
import { lastAnswer, storedPrompt } from '../runs/conversation.ts';
import type { Logged, StoredPrompt } from '../runs/conversation.ts';
import { inBoth, mapBoth, readBoth, SIDES } from './both.ts';
import type { Side } from './both.ts';
import { asYaml } from './catalogs.ts';
import type { CatalogChanges } from './catalogs.ts';
import type { Aspect, Both, StepComparison, StepInDetail, StepSide, TextDiff } from './comparison.ts';
import type { Pair } from './pair.ts';
import { diffPatches } from './patches.ts';
import { stepSideOf } from './sides.ts';
import { diffOutputs, diffTexts, onlyNote } from './text-diff.ts';
import { outcomeOf } from './verdict.ts';

export interface Context {
  runs: Both<Logged>;
  catalogs: CatalogChanges;
  reached: (state?: StepState) => boolean;
}

type Part = 'system' | 'user';

/** It reads the step's prompts, but no output. */
export async function compareStep(pair: Pair, context: Context): Promise<StepComparison> {
  const { id, before, after } = pair;
  const states = { before, after };
  const sides = mapBoth(states, (state, side) => (state ? stepSideOf(state, context.runs[side].view.run) : null));
  const differs = inBoth(states) && inBoth(sides) ? await aspectsOf(states, sides, context) : [];
  return { id, outcome: outcomeOf(sides, differs.length > 0, context.reached(before)), differs, ...sides };
}

async function aspectsOf(
  states: Both<StepState>,
  sides: Both<StepSide>,
  { runs, catalogs }: Context,
): Promise<Aspect[]> {
  const { before, after } = sides;
  const prompts = await promptsOf(states, runs);
  const [old, now] = [states.before, states.after];
  const bothEnded = [before, after].every(({ phase }) => phase === 'Succeeded' || phase === 'Failed');
  const edited = catalogs.skills.some(({ id, change }) => change === 'Changed' && after.skills.includes(id));
  const found: Record<Aspect, boolean> = {
    definition: unlike(states, definitionOf),
    item: unlike(states, ({ item }) => item?.value),
    agent: before.agent !== after.agent || catalogs.changedAgents.has(after.agent ?? ''),
    skills:
      edited ||
      unlike(states, ({ step }) => step.spec.skills) ||
      Boolean(old.skills && now.skills && old.skills.digest !== now.skills.digest),
    prompt: promptDiffers(prompts, 'system') || promptDiffers(prompts, 'user'),
    output: bothEnded && unlike(states, ({ output }) => contentOf(output)),
    changes: bothEnded && unlike(states, ({ changes }) => contentOf(changes)),
    checks: bothEnded && unlike(sides, ({ checks }) => checks.map(({ name, result }) => [name, result])),
    attempts: bothEnded && before.attempts !== after.attempts,
  };
  return (Object.keys(found) as Aspect[]).filter((aspect) => found[aspect]);
}

const unlike = <T>({ before, after }: Both<T>, of: (value: T) => unknown): boolean =>
  !isDeepStrictEqual(of(before), of(after));

/** A blob is named by its content. */
const contentOf = (body: Body | undefined): object | undefined => body && ('blob' in body ? { blob: body.blob } : body);

/** What its author wrote. An item's is that of its fan, and the router's reasons are no part of it. */
function definitionOf({ step: { spec, work, wave: _wave, toolContainer, ...rest } }: StepState): object {
  const { id: _id, catalog: _catalog, ...uses } = spec;
  return { ...uses, ...work, routed: undefined, ...rest, ...toolContainer, onlyHttpServers: undefined };
}

function promptsOf(states: Both<StepState | undefined>, runs: Both<Logged>): Promise<Both<StoredPrompt | undefined>> {
  return readBoth(states, async (state, side) => state && storedPrompt(runs[side], state, 'first'));
}

/** A step that was never asked in one run has no prompt to compare. */
function promptDiffers({ before, after }: Both<StoredPrompt | undefined>, part: Part): boolean {
  const digest = ({ prompt, remnant }: StoredPrompt): string =>
    prompt ? digestOf(prompt[part]) : remnant[`${part}Digest`];
  return before !== undefined && after !== undefined && digest(before) !== digest(after);
}

export async function detailOf(
  { before, after }: Pair,
  step: StepComparison,
  runs: Both<Logged>,
): Promise<StepInDetail> {
  const states = { before, after };
  const prompts = await promptsOf(states, runs);
  const promptDiff = (part: Part): TextDiff | null => {
    if (before && after && !promptDiffers(prompts, part)) return null;
    const expired = SIDES.filter((side) => prompts[side]?.remnant);
    const names = expired.map((side) => runs[side].view.stored.name).join(' and ');
    return names
      ? onlyNote(`The text has expired in ${names}, and only its digest is kept.`)
      : diffTexts(mapBoth(prompts, (each) => each?.prompt?.[part]));
  };
  return {
    ...step,
    definition: diffTexts(mapBoth(states, (state) => state && asYaml(definitionOf(state)))),
    item: diffOutputs(mapBoth(states, (state) => state?.item?.value)),
    system: promptDiff('system'),
    user: promptDiff('user'),
    output: await outputDiff(states, step, runs),
    changes: diffPatches(await readTexts(runs, (_, side) => states[side]?.changes)),
  };
}

/** The text of the body that `pick` finds in each run. */
export function readTexts(
  runs: Both<Logged>,
  pick: (run: Run, side: Side) => Body | undefined,
): Promise<Both<string | undefined>> {
  return readBoth(runs, async ({ view }, side) => {
    const body = pick(view.run, side);
    return body && view.text(body);
  });
}

/** An answer that a check refused is no output, but it is what one wants to see. */
async function outputDiff(
  states: Both<StepState | undefined>,
  step: StepComparison,
  runs: Both<Logged>,
): Promise<TextDiff | null> {
  const outputs = await readTexts(runs, (_, side) => states[side]?.output);
  const refused = await readBoth(states, async (state, side) =>
    state && step[side]?.checks.some(({ result }) => result === 'Failed') ? lastAnswer(runs[side], state) : undefined,
  );
  const diff = diffOutputs(mapBoth(outputs, (output, side) => output ?? refused[side]));
  const notes = SIDES.flatMap((side) =>
    refused[side] === undefined
      ? []
      : `${runs[side].view.stored.name} has no output: this is the answer that its check refused.`,
  );
  if (diff) return { hunks: diff.hunks, notes: [...notes, ...diff.notes] };
  return notes.length === 1 ? onlyNote('The answer is the same, and a check refused it in one run.') : null;
}

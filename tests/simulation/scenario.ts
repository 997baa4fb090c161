import type { Step } from '../../core/api/step.ts';
import { planStep, started, step } from '../support/run.ts';
import type { Random } from './random.ts';

const timeouts = { timeoutMs: 600_000, stallTimeoutMs: 60_000 };

/** What a seed runs, and how often each kind of fault strikes. Each kind is off in some seeds, so that none hides another. */
export function generateScenario(random: Random) {
  const sometimes = (rate: number) => (random.chance(0.5) ? rate : 0);
  const plan = random.chance(0.25) ? planStep({ retries: 3, ...timeouts }) : undefined;
  const graph = generateGraph(random, plan, sometimes);
  const all = plan ? [plan, ...graph] : graph;
  const policy = {
    pods: random.chance(0.4) ? ('Shared' as const) : undefined,
    budget: random.chance(0.4)
      ? random.pick([{ tokens: random.between(10, 200) }, { usd: random.between(5, 100) }])
      : undefined,
    timeoutMs: random.chance(0.1) ? random.between(1000, 60_000) : undefined,
  };
  const asks = sometimes(0.2);
  return {
    first: { ...started(plan ? [plan] : graph, random.chance(0.1) ? 300 : random.between(1, 5)), policy },
    /** What the plan expands to, where the run has one. */
    planned: graph,
    turns: new Map(all.map(({ spec }) => [spec.id, random.between(1, 4)])),
    /** The steps that ask a person after their first turn. */
    asking: new Set(graph.filter(() => random.chance(asks)).map(({ spec }) => spec.id)),
    rates: {
      modelFails: sometimes(0.08),
      modelRefuses: sometimes(0.1),
      modelIsCut: sometimes(0.1),
      modelHangs: sometimes(0.04),
      modelStreamsForever: sometimes(0.01),
      stubs: sometimes(0.1),
      storeFails: sometimes(0.1),
      storeFailsAfterWrite: sometimes(0.15),
      storeIsSlow: sometimes(0.1),
      messageIsDropped: sometimes(0.02),
      messageIsRepeated: sometimes(0.05),
      messageIsLate: sometimes(0.05),
      twinPod: sometimes(0.2),
      quota: sometimes(0.1),
      badImage: sometimes(0.02),
    },
  };
}

export type Scenario = ReturnType<typeof generateScenario>;

function generateGraph(random: Random, root: Step | undefined, sometimes: (rate: number) => number) {
  const steps: Step[] = [];
  const density = random.between(0, 6) / 10;
  const rates = Object.keys(features).map(() => sometimes(0.25));
  for (let left = random.between(1, 10); left > 0; left--) {
    const chosen = steps.filter(() => random.chance(density));
    const sources = chosen.length === 0 && root ? [root] : chosen;
    const dependsOn = sources.map(({ spec }) => spec.id);
    const wave = 1 + Math.max(0, ...sources.map((source) => source.wave));
    const id = ['constructor', '__proto__'][steps.length] ?? `s${steps.length}`;
    const fields: Partial<Step> = { dependsOn, wave, retries: random.between(0, 3), ...timeouts };
    for (const [index, feature] of Object.values(features).entries()) {
      if (random.chance(rates[index]!)) Object.assign(fields, feature(random, chosen));
    }
    if (fields.work) delete fields.forEach;
    steps.push(step(id, fields));
  }
  // A step may be listed before its dependencies.
  return random.chance(0.3) ? steps.toReversed() : steps;
}

const features: Record<string, (random: Random, before: Step[]) => Partial<Step>> = {
  when(random, before) {
    const read = random.pick(before)?.spec.id;
    const phase = random.pick(['Succeeded', 'Failed', 'Skipped'])!;
    if (read !== undefined) return { when: { source: `steps["${read}"].phase == "${phase}"`, reads: [read] } };
    return { when: { source: random.pick(['true', 'true', 'false', 'false', '1 / 0 == 1'])!, reads: [] } };
  },
  forEach(random) {
    const items = Array.from({ length: random.chance(0.02) ? 140 : random.between(0, 5) }, (_, index) => index);
    return { forEach: { source: JSON.stringify(items), reads: [] }, maxFailedItems: random.between(0, 1) };
  },
  approval: (random) => ({ approval: 'Go on?', ...(random.chance(0.4) && { work: { kind: 'approval' } }) }),
  ask: () => ({ onFailure: 'Ask' }),
  continue: () => ({ onFailure: 'Continue' }),
  ownPod: () => ({ toolContainer: { secrets: [], modelShell: false } }),
};

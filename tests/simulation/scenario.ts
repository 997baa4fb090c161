import type { Step } from '../../core/workflow/step.ts';
import { planStep, started, step } from '../support/run.ts';
import type { Random } from './random.ts';

/** What a seed runs, and how often each kind of fault strikes. Each kind is off in some seeds, so that none hides another. */
export function scenarioOf(random: Random) {
  const sometimes = (rate: number) => (random.chance(0.5) ? rate : 0);
  const plan = random.chance(0.25) ? planStep({ retries: 3 }) : undefined;
  const graph = graphOf(random, plan);
  const all = plan ? [plan, ...graph] : graph;
  return {
    first: started(plan ? [plan] : graph, random.between(1, 5)),
    /** What the plan expands to, where the run has one. */
    planned: graph,
    turns: new Map(all.map(({ spec }) => [spec.id, random.between(1, 4)])),
    rates: {
      modelFails: sometimes(0.08),
      modelHangs: sometimes(0.02),
      storeFails: sometimes(0.1),
      storeLies: sometimes(0.15),
      storeIsSlow: sometimes(0.1),
      twinPod: sometimes(0.2),
      quota: sometimes(0.1),
      badImage: sometimes(0.02),
    },
  };
}

export type Scenario = ReturnType<typeof scenarioOf>;

function graphOf(random: Random, root: Step | undefined) {
  const steps: Step[] = [];
  const density = random.between(0, 6) / 10;
  for (let left = random.between(1, 10); left > 0; left--) {
    const chosen = steps.filter(() => random.chance(density));
    const sources = chosen.length === 0 && root ? [root] : chosen;
    const dependsOn = sources.map(({ spec }) => spec.id);
    const wave = 1 + Math.max(0, ...sources.map((source) => source.wave));
    const id = ['constructor', '__proto__'][steps.length] ?? `s${steps.length}`;
    steps.push(step(id, { dependsOn, wave, retries: random.between(0, 3) }));
  }
  // A step may be listed before its dependencies.
  return random.chance(0.3) ? steps.toReversed() : steps;
}

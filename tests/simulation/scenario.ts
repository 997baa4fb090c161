import type { Step } from '../../core/api/step.ts';
import { KiB } from '../../core/limits.ts';
import { planStep, started, step } from '../support/run.ts';
import type { Random } from './random.ts';

/** What each model call reserves. */
export const MAX_CALL_COST = { tokens: 20, usd: 10 };

const timeouts = { timeoutMs: 600_000, startTimeoutMs: 180_000, stallTimeoutMs: 60_000 };

/** Each feature and fault is off in half of the seeds, so that a frequent one can't mask the others. */
const rateOrZero = (random: Random, rate: number) => (random.chance(0.5) ? rate : 0);

/** The probability of each fault, per request, watch event, task, message, pod or model call. */
export function generateFaultRates(random: Random) {
  const sometimes = (rate: number) => rateOrZero(random, rate);
  return {
    apiFails: sometimes(0.1),
    apiFailsAfterWrite: sometimes(0.15),
    apiIsSlow: sometimes(0.1),
    watchIsLate: sometimes(0.05),
    watchBreaks: sometimes(0.03),
    taskFails: sometimes(0.1),
    taskIsSlow: sometimes(0.3),
    messageIsDropped: sometimes(0.02),
    messageIsRepeated: sometimes(0.05),
    messageIsLate: sometimes(0.05),
    twinPod: sometimes(0.2),
    badImage: sometimes(0.02),
    modelFails: sometimes(0.08),
    modelRefuses: sometimes(0.1),
    modelReplyIsTruncated: sometimes(0.1),
    modelHangs: sometimes(0.04),
    modelStreamsForever: sometimes(0.01),
    outputIsStub: sometimes(0.1),
  };
}

/** The limits that the runs of one seed share. */
export function generateLimits(random: Random) {
  const limit = random.chance(0.3)
    ? random.pick([{ requestsPerMinute: random.between(2, 12) }, { tokensPerMinute: random.between(40, 200) }])
    : undefined;
  return {
    rateLimit: limit && { key: 'm', requestsPerMinute: undefined, tokensPerMinute: undefined, ...limit },
    podLimits: { pods: 1000, podsPerNamespace: random.chance(0.25) ? random.between(1, 4) : 500 },
  };
}

/** Generates one run: its graph, its policy, and what its agents do. */
export function generateScenario(random: Random, name: string) {
  const plan = random.chance(0.25) ? planStep({ retries: 3, ...timeouts }) : undefined;
  const graph = generateGraph(random, plan);
  const policy = {
    pods: random.chance(0.4) ? ('Shared' as const) : undefined,
    budget: random.chance(0.4)
      ? random.pick([{ tokens: random.between(10, 200) }, { usd: random.between(5, 100) }])
      : undefined,
    timeoutMs: random.chance(0.1) ? random.between(1000, 60_000) : undefined,
  };
  const askRate = rateOrZero(random, 0.2);
  return {
    startedEvent: {
      ...started(plan ? [plan] : graph, random.chance(0.1) ? 300 : random.between(1, 5), policy),
      // The padding makes the first record too large to be stored inline.
      spec: { name, padding: '.'.repeat(random.chance(0.03) ? 64 * KiB : 0) },
      pin: { digest: 'c0', parts: [], common: [], bodies: [], bySkill: [] },
    },
    /** The steps that the plan expands to, if the run has a plan. */
    plannedSteps: graph,
    /** How many turns each step's agent takes. */
    turns: new Map((plan ? [plan, ...graph] : graph).map(({ spec }) => [spec.id, random.between(1, 4)])),
    /** The steps that ask the user a question after their first turn. */
    askingSteps: new Set(graph.filter(() => random.chance(askRate)).map(({ spec }) => spec.id)),
  };
}

export type Scenario = ReturnType<typeof generateScenario>;

function generateGraph(random: Random, root: Step | undefined) {
  const steps: Step[] = [];
  const density = random.between(0, 6) / 10;
  const rates = Object.keys(features).map(() => rateOrZero(random, 0.25));
  for (let left = random.between(1, 10); left > 0; left--) {
    const chosen = steps.filter(() => random.chance(density));
    const sources = chosen.length === 0 && root ? [root] : chosen;
    const dependsOn = sources.map(({ spec }) => spec.id);
    const wave = 1 + Math.max(0, ...sources.map((source) => source.wave));
    // The first two ids would break code that keeps steps in a plain object.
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

/** Each adds one optional field to a step. */
const features: Record<string, (random: Random, dependencies: Step[]) => Partial<Step>> = {
  when(random, dependencies) {
    const read = random.pick(dependencies)?.spec.id;
    const phase = random.pick(['Succeeded', 'Failed', 'Skipped'])!;
    if (read !== undefined) return { when: { source: `steps["${read}"].phase == "${phase}"`, reads: [read] } };
    return { when: { source: random.pick(['true', 'true', 'false', 'false', '1 / 0 == 1'])!, reads: [] } };
  },
  forEach(random) {
    const items = Array.from({ length: random.chance(0.02) ? 140 : random.between(0, 5) }, (_, index) => index);
    return { forEach: { source: JSON.stringify(items), reads: [] }, maxFailedItems: random.between(0, 1) };
  },
  approval(random) {
    const variant = random.between(1, 10);
    return {
      approval: 'Go on?',
      ...(variant <= 4 && { work: { kind: 'approval' } }),
      // A rejection then skips the step's dependents, and does not fail the run.
      ...(variant % 3 === 0 && { onFailure: 'Continue' }),
    };
  },
  ask: () => ({ onFailure: 'Ask' }),
  continue: () => ({ onFailure: 'Continue' }),
  toolContainer: () => ({ toolContainer: { secrets: [], modelShell: false } }),
};

import { decide } from '../../controller/engine/decide.ts';
import type { Facts, WorkerFacts } from '../../controller/engine/decision.ts';
import type { Entry, EntryOf } from '../../core/run/entry.ts';
import { fold } from '../../core/run/fold.ts';
import type { Policy } from '../../core/run/policy.ts';
import type { Run } from '../../core/run/run.ts';
import { stepSchema } from '../../core/workflow/step.ts';
import type { Step } from '../../core/workflow/step.ts';

/** Every Step in the tests of runs comes from here. */
export function step(id: string, fields: Partial<Step> = {}): Step {
  return stepSchema.parse({
    spec: { id, catalog: 'c0', agent: 'echo', skills: [], skillsOnDemand: [], mcpProviders: [], tools: [] },
    work: {
      kind: 'agent',
      description: `Do ${id}.`,
      maxTurns: 50,
      dependencyOutputs: 'Whole',
      routed: [],
      acceptance: [],
    },
    dependsOn: [],
    wave: fields.dependsOn?.length ? 2 : 1,
    retries: 2,
    timeoutMs: 3_600_000,
    startTimeoutMs: 600_000,
    stallTimeoutMs: 300_000,
    ...fields,
  });
}

export const planStep = (fields: Partial<Step> = {}) =>
  step('_plan', { work: { kind: 'plan', goal: 'A goal.' }, ...fields });

export function started(steps: Step[], parallelism = 20, policy?: Policy): EntryOf<'Started'> {
  const pin = { digest: 'c0', parts: ['c0'], common: [0], bodies: [], bySkill: [] };
  return { kind: 'Started', spec: {}, steps, pin, inputs: {}, parallelism, policy, warnings: [] };
}

export const launched = (id: string, worker: number, attempt = 1): Entry => ({
  kind: 'Launched',
  step: id,
  attempt,
  worker,
});

export const succeeded = (id: string, text = `output of ${id}`): Entry => ({
  kind: 'Succeeded',
  step: id,
  attempt: 1,
  output: { text },
  warnings: [],
});

export const failed = (id: string, fields: Partial<EntryOf<'Failed'>> = {}): Entry => ({
  kind: 'Failed',
  step: id,
  attempt: 1,
  failure: { reason: 'Broken', message: 'it broke', retryable: true },
  lost: false,
  warnings: [],
  ...fields,
});

/** The run after these entries, committed at the time 0. */
export const runOf = (...entries: Entry[]) => fold([{ at: 0, entries }]);

export const factsOf = (facts: Partial<Facts> = {}): Facts => ({
  workers: new Map(),
  derived: new Map(),
  requests: new Map(),
  othersCalls: () => [],
  ...facts,
});

/** Decides until nothing more follows, as a driver does, and gives all the entries. `worker` is what is known of each. */
export function settle(
  run: Run,
  now = 0,
  facts: Partial<Facts> = {},
  worker: (number: number) => WorkerFacts = () => ({}),
) {
  const entries: Entry[] = [];
  for (;;) {
    const workers = new Map([...run.workers.keys()].map((number) => [number, worker(number)]));
    const decision = decide(run, factsOf({ workers, ...facts }), now);
    if (decision.entries.length === 0) return { ...decision, entries };
    entries.push(...decision.entries);
    fold([{ at: now, entries: decision.entries }], run);
  }
}

/** Applies more entries to a run. */
export const extend = (run: Run, at: number, ...entries: Entry[]) => fold([{ at, entries }], run);

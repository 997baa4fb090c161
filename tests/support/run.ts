import { stepSchema, type Step } from '../../core/api/step.ts';
import type { EventOfKind, RunEvent, RunPolicy } from '../../core/run/events.ts';
import { replay } from '../../core/run/replay.ts';
import type { Run } from '../../core/run/run.ts';
import type { ObservedState, ObservedWorker } from '../../engine/decide/context.ts';
import { decide } from '../../engine/decide/decide.ts';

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

export function started(steps: Step[], parallelism = 20, policy?: RunPolicy): EventOfKind<'Started'> {
  const pin = { digest: 'c0', parts: ['c0'], common: [0], bodies: [], bySkill: [] };
  return { kind: 'Started', spec: {}, steps, pin, inputs: {}, parallelism, policy, warnings: [] };
}

export const launched = (id: string, worker: number, attempt = 1): RunEvent => ({
  kind: 'Launched',
  step: id,
  attempt,
  worker,
});

export const succeeded = (id: string, text = `output of ${id}`): RunEvent => ({
  kind: 'Succeeded',
  step: id,
  attempt: 1,
  output: { text },
  warnings: [],
});

export const failed = (id: string, fields: Partial<EventOfKind<'Failed'>> = {}): RunEvent => ({
  kind: 'Failed',
  step: id,
  attempt: 1,
  failure: { reason: 'Broken', message: 'it broke', retryable: true },
  lost: false,
  warnings: [],
  ...fields,
});

/** The run after these events, committed at the time 0. */
export const replayEvents = (...events: RunEvent[]) => replay([{ at: 0, events }]);

export const observedState = (facts: Partial<ObservedState> = {}): ObservedState => ({
  workers: new Map(),
  derived: new Map(),
  requests: new Map(),
  getOtherRunsCalls: () => [],
  ...facts,
});

/**
 * Calls `decide` until it yields no more events, as a driver does, and returns them all. `worker` supplies each
 * worker's observed state.
 */
export function settle(
  run: Run,
  now = 0,
  facts: Partial<ObservedState> = {},
  worker: (number: number) => ObservedWorker = () => ({}),
) {
  const events: RunEvent[] = [];
  for (;;) {
    const workers = new Map([...run.workers.keys()].map((number) => [number, worker(number)]));
    const decision = decide(run, observedState({ workers, ...facts }), now);
    if (decision.events.length === 0) return { ...decision, events };
    events.push(...decision.events);
    replay([{ at: now, events: decision.events }], run);
  }
}

/** Applies more events to a run. */
export const extend = (run: Run, at: number, ...events: RunEvent[]) => replay([{ at, events }], run);

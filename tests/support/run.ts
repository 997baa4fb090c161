import type { Entry, EntryOf } from '../../core/run/entry.ts';
import { fold } from '../../core/run/fold.ts';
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

export function started(steps: Step[], parallelism = 20): EntryOf<'Started'> {
  const pin = { digest: 'c0', parts: ['c0'], common: [0], bodies: [], bySkill: [] };
  return { kind: 'Started', spec: {}, steps, pin, inputs: {}, parallelism, warnings: [] };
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

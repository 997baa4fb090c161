import type { AgentWork, Step, StepSpec } from '../../core/api/step.ts';
import type { Environment } from '../../core/environment.ts';
import type { Assignment } from '../../core/run/assignment.ts';
import type { PlannedCall, StepProblem, StepStats, TimedCall } from '../../core/run/report.ts';
import { checkpointSchema, type Checkpoint, type ModelUsage } from '../../core/run/transcript.ts';
import type { Attempt } from '../../worker/attempt/attempt.ts';

/** A step for a model, with every default applied. */
export function agentStep(work: Partial<AgentWork> = {}, spec: Partial<StepSpec> = {}): Step {
  return {
    spec: {
      id: 'work',
      catalog: '',
      agent: 'writer',
      skills: [],
      skillsOnDemand: [],
      mcpProviders: [],
      tools: [],
      ...spec,
    },
    work: {
      kind: 'agent',
      description: 'Say hello.',
      acceptance: [],
      maxTurns: 50,
      dependencyOutputs: 'Whole',
      routed: [],
      ...work,
    },
    dependsOn: [],
    wave: 1,
    retries: 2,
    timeoutMs: 3_600_000,
    startTimeoutMs: 600_000,
    stallTimeoutMs: 300_000,
  };
}

export interface FakeAttempt extends Attempt {
  /** The checkpoints that this attempt added, after a JSON round trip, as a later attempt would receive them. */
  checkpoints: Checkpoint[];
  usages: ModelUsage[];
  warnings: string[];
  activities: string[];
  permits: (PlannedCall & { unspent?: true })[];
  troubles: (StepProblem | undefined)[];
  vitals: StepStats;
  calls: TimedCall[];
  /** Does what the watchdog does at the stall timeout. */
  nudge(): void;
  abort(reason?: unknown): void;
}

export interface FakeAttemptOptions extends Partial<Assignment> {
  env?: Environment;
  /** Replaces the controller: a checkpoint is acknowledged when this resolves. */
  commit?: (checkpoint: Checkpoint) => Promise<void> | void;
}

/** An attempt in memory. The options are the fields of its assignment, and its environment. */
export function fakeAttempt({ env = {}, commit, ...assignment }: FakeAttemptOptions = {}): FakeAttempt {
  const controller = new AbortController();
  const nudged = new Set<() => void>();
  const attempt: FakeAttempt = {
    assignment: {
      run: 'run',
      step: agentStep(),
      attempt: 1,
      inputs: {},
      dependencies: [],
      checkpoints: [],
      failures: [],
      ...assignment,
    },
    env,
    signal: controller.signal,
    checkpoints: [],
    usages: [],
    warnings: [],
    activities: [],
    permits: [],
    troubles: [],
    vitals: {},
    calls: [],
    nudge: () => [...nudged].forEach((listener) => listener()),
    abort: (reason) => controller.abort(reason),
    requestPermit(call) {
      const permit: FakeAttempt['permits'][number] = { ...call };
      attempt.permits.push(permit);
      return Promise.resolve({ refund: () => void (permit.unspent = true) });
    },
    setActivity: (activity) => attempt.progress(activity),
    withoutStallTimeout: (wait) => wait,
    setOutputReader: () => () => {},
    onStall(listener) {
      nudged.add(listener);
      return () => void nudged.delete(listener);
    },
    setHealth: (trouble) => void attempt.troubles.push(trouble),
    recordStats: (vitals) => void Object.assign(attempt.vitals, vitals),
    recordCall: (call) => void attempt.calls.push(call),
    async checkpoint(checkpoint, usage) {
      controller.signal.throwIfAborted();
      attempt.checkpoints.push(checkpointSchema.parse(JSON.parse(JSON.stringify(checkpoint))));
      if (usage) attempt.usages.push(usage);
      await commit?.(checkpoint);
    },
    progress(activity) {
      if (attempt.activities.at(-1) !== activity) attempt.activities.push(activity);
    },
    warn(message) {
      if (!attempt.warnings.includes(message)) attempt.warnings.push(message);
    },
  };
  return attempt;
}

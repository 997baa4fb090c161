import type { Counter, Histogram } from 'prom-client';
import { z } from 'zod';
import { isUserStep } from '../../core/api/step-kinds.ts';
import type { Step } from '../../core/api/step.ts';
import { agentSchema, resolveModelName } from '../../core/catalog/agent.ts';
import type { Commit, EventOfKind, RunEvent } from '../../core/run/events.ts';
import { getStep, type Run, type StepState } from '../../core/run/run.ts';
import type { ModelUsage } from '../../core/run/transcript.ts';
import { hasStepEnded } from '../../core/run/transitions.ts';
import { LabelLimiter, type MetricFactory, type MetricLabels } from './instruments.ts';

/** The maximum number of values for each label. Templates and models count once per namespace. */
export const LABEL_VALUE_LIMITS = { namespace: 500, template: 200, model: 500, skill: 500 };
type LimitedLabel = keyof typeof LABEL_VALUE_LIMITS;

const WORK_BUCKETS = [0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600];
const START_BUCKETS = [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 300];

/** A counter, and all values of its one fixed label. */
type Family = readonly [counter: Counter, variants: readonly MetricLabels[]];

const variants = (label: string, ...values: string[]): MetricLabels[] => values.map((value) => ({ [label]: value }));

/** Counters and histograms of run activity. They count this process's commits, so a replay counts nothing twice. */
export class RunCounters {
  readonly #finished: Counter;
  readonly #attempts: Counter;
  readonly #tokens: Counter;
  readonly #cost: Counter;
  readonly #skills: Counter;
  readonly #times: Record<'wave' | 'step' | 'start', Histogram>;
  readonly #limiters: Record<LimitedLabel, LabelLimiter>;
  readonly #timers = new WeakMap<Run, WaveTimer>();

  constructor(factory: MetricFactory) {
    const scope = ['namespace', 'template'];
    this.#finished = factory.counter('runs_finished_total', 'Finished runs.', [...scope, 'phase']);
    this.#attempts = factory.counter('step_attempts_total', 'Attempts that have ended.', ['namespace', 'outcome']);
    this.#tokens = factory.counter('tokens_total', 'Tokens that models reported.', ['namespace', 'model', 'direction']);
    this.#cost = factory.counter('cost_usd_total', 'Dollars spent on models with a price.', ['namespace', 'model']);
    this.#skills = factory.counter('skill_uses_total', 'Finished steps, by skill.', ['skill', 'outcome']);
    this.#times = {
      wave: factory.histogram('wave_duration_seconds', "From a wave's first launch to its end.", scope, WORK_BUCKETS),
      step: factory.histogram('step_duration_seconds', "From a step's first launch to its end.", scope, WORK_BUCKETS),
      start: factory.histogram('step_start_seconds', 'Time until a ready step runs.', scope, START_BUCKETS),
    };
    const overflows = factory.counter('label_overflows_total', 'Times that a value was replaced by _other.', ['label']);
    const createLimiter = (label: LimitedLabel, families: Family[], histograms: Histogram[] = []): LabelLimiter => {
      overflows.inc({ label }, 0);
      return new LabelLimiter({
        limit: LABEL_VALUE_LIMITS[label],
        onOverflow: () => overflows.inc({ label }),
        open(labels) {
          for (const [counter, all] of families) for (const each of all) counter.inc({ ...labels, ...each }, 0);
          for (const histogram of histograms) histogram.zero(labels);
        },
        close(labels) {
          for (const [counter, all] of families) for (const each of all) counter.remove({ ...labels, ...each });
          for (const histogram of histograms) histogram.remove(labels);
        },
      });
    };
    const phases = variants('phase', 'Succeeded', 'Failed', 'Cancelled');
    this.#limiters = {
      template: createLimiter('template', [[this.#finished, phases]], Object.values(this.#times)),
      namespace: createLimiter('namespace', [[this.#attempts, variants('outcome', 'Succeeded', 'Failed', 'Lost')]]),
      skill: createLimiter('skill', [[this.#skills, variants('outcome', 'Succeeded', 'Failed')]]),
      model: createLimiter('model', [
        [this.#tokens, variants('direction', 'input', 'output')],
        [this.#cost, [{}]],
      ]),
    };
  }

  committed(namespace: string, run: Run, { at, events }: Commit): void {
    const scope = this.#limiters.template.take({ namespace, template: run.started?.policy?.template ?? '' }, at);
    const timer = this.#timers.get(run) ?? this.#initRun(namespace, run, at);
    for (const ms of timer.committed(run, events)) this.#times.wave.observe(scope, toSeconds(ms));
    for (const event of events) this.#count({ namespace, scope, run, at }, event);
  }

  /** Initializes to zero the series that the run is known to increment later. */
  #initRun(namespace: string, run: Run, at: number): WaveTimer {
    this.#limiters.namespace.take({ namespace }, at);
    for (const model of listKnownModels(run)) this.#limiters.model.take({ namespace, model }, at);
    const steps = [...run.steps.values()].map(({ step }) => step);
    this.#initSkills(steps, at);
    const timer = new WaveTimer();
    this.#timers.set(run, timer);
    return timer;
  }

  #initSkills(steps: readonly Step[], at: number): void {
    for (const skill of new Set(steps.flatMap(({ spec }) => spec.skills))) this.#limiters.skill.take({ skill }, at);
  }

  #count(eventScope: EventScope, event: RunEvent): void {
    const { namespace, scope, run, at } = eventScope;
    if (event.kind === 'Finished') this.#finished.inc({ ...scope, phase: event.phase });
    else if (event.kind === 'Expanded') this.#initSkills(event.steps, at);
    else if (event.kind === 'Checkpointed' && event.usage) this.#countUsage(namespace, event.usage, at);
    else if (event.kind === 'Succeeded' || event.kind === 'Failed') this.#countStepEnd(eventScope, event);
    else if (event.kind === 'Assigned') {
      const { live } = getStep(run, event.step);
      if (live) this.#times.start.observe(scope, toSeconds(at - live.readyAt));
    }
  }

  #countUsage(namespace: string, { model, inputTokens, outputTokens, usd = 0 }: ModelUsage, at: number): void {
    const labels = this.#limiters.model.take({ namespace, model }, at);
    this.#tokens.inc({ ...labels, direction: 'input' }, nonNegative(inputTokens));
    this.#tokens.inc({ ...labels, direction: 'output' }, nonNegative(outputTokens));
    this.#cost.inc(labels, nonNegative(usd));
  }

  #countStepEnd({ namespace, scope, run, at }: EventScope, event: EventOfKind<'Succeeded' | 'Failed'>): void {
    // Attempt 0 has no worker: it is the end of a fan or of an approval. A rejection is not an attempt either.
    if (event.attempt === 0) return;
    const failed = event.kind === 'Failed' ? event : undefined;
    if (failed?.failure.reason !== 'Rejected') {
      const outcome = failed?.lost ? 'Lost' : event.kind;
      this.#attempts.inc({ ...this.#limiters.namespace.take({ namespace }, at), outcome });
    }
    const state = getStep(run, event.step);
    if (failed?.retryAt !== undefined || !hasStepEnded(state)) return;
    this.#times.step.observe(scope, toSeconds(at - (state.startedAt ?? at)));
    for (const skill of state.skills?.ids ?? state.step.spec.skills) {
      this.#skills.inc({ ...this.#limiters.skill.take({ skill }, at), outcome: event.kind });
    }
  }
}

type EventScope = { namespace: string; scope: MetricLabels; run: Run; at: number };

/** A counter throws on a negative or non-finite value, and a model server's bug or clock skew must not fail a run. */
const nonNegative = (value: number): number => (Number.isFinite(value) && value > 0 ? value : 0);
const toSeconds = (ms: number): number => nonNegative(ms) / 1000;

const specModelsSchema = z.object({
  model: z.string().optional(),
  agents: z.array(z.object(agentSchema.pick({ type: true, model: true }).shape)).optional(),
});

/** The model of a catalog agent appears in the log only with its first reply, so it may be missing here. */
function listKnownModels({ started, models }: Run): Set<string> {
  const { model: override, agents = [] } = specModelsSchema.safeParse(started?.spec).data ?? {};
  if (override !== undefined) return new Set([...models, override.slice(override.indexOf('/') + 1)]);
  return new Set([...models, ...agents.filter(({ model }) => model).map(resolveModelName)]);
}

interface Wave {
  /** A fan represents its items. */
  steps: StepState[];
  open: Set<StepState>;
}

/** Finds the waves that each commit of a run completes. It walks the graph only after an expansion or a retry. */
class WaveTimer {
  #waves?: Map<number, Wave>;

  /** Returns the duration in milliseconds of each completed wave, except for waves whose steps were all skipped. */
  committed(run: Run, events: readonly RunEvent[]): number[] {
    const ended = events.flatMap((event) => (endsStep(event) ? getStep(run, event.step) : [])).filter(hasStepEnded);
    if (!this.#waves || events.some(addsWork)) this.#waves = buildWaves(run, new Set(ended));
    const times: number[] = [];
    for (const state of ended) {
      const wave = this.#waves.get(state.step.wave);
      if (!wave?.open.delete(state) || wave.open.size > 0) continue;
      const start = Math.min(...wave.steps.map(({ startedAt }) => startedAt ?? Infinity));
      if (start < Infinity) times.push((state.finishedAt ?? start) - start);
    }
    return times;
  }
}

const endsStep = (event: RunEvent): event is EventOfKind<'Succeeded' | 'Failed' | 'Skipped'> =>
  event.kind === 'Succeeded' || event.kind === 'Failed' || event.kind === 'Skipped';

const addsWork = (event: RunEvent): boolean =>
  event.kind === 'Expanded' || (event.kind === 'CommandReceived' && event.action === 'Retry');

function buildWaves(run: Run, justEnded: ReadonlySet<StepState>): Map<number, Wave> {
  const waves = new Map<number, Wave>();
  for (const state of run.steps.values()) {
    if (state.item || !isUserStep(state.step)) continue;
    const wave = waves.get(state.step.wave) ?? { steps: [], open: new Set() };
    waves.set(state.step.wave, wave);
    wave.steps.push(state);
    if (!hasStepEnded(state) || justEnded.has(state)) wave.open.add(state);
  }
  return waves;
}

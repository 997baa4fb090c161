import type { Counter, Histogram } from 'prom-client';
import { z } from 'zod';
import { agentSchema, modelNameOf } from '../../core/catalog/agent.ts';
import type { Commit, Entry, EntryOf } from '../../core/run/entry.ts';
import { hasEndedStep } from '../../core/run/graph.ts';
import { REJECTED } from '../../core/run/report.ts';
import { stepOf } from '../../core/run/run.ts';
import type { Run } from '../../core/run/run.ts';
import type { Usage } from '../../core/run/transcript.ts';
import type { Step } from '../../core/workflow/step.ts';
import type { Instruments } from './instruments.ts';
import { Slots } from './slots.ts';
import type { Labels } from './slots.ts';
import { WaveTimer } from './waves.ts';

/** How many values each kind of label may have. Templates and models count once for each namespace. */
export const SLOTS = { namespace: 500, template: 200, model: 500, skill: 500 };

const WORK_BUCKETS = [0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600];
const START_BUCKETS = [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 300];

/** A counter, and each value of the one label that Skillwave chooses for it. */
type Family = readonly [counter: Counter, variants: readonly Labels[]];

const variants = (label: string, ...values: string[]): Labels[] => values.map((value) => ({ [label]: value }));

/** What runs have done. It moves only when this process commits an entry, so reading a log again counts nothing twice. */
export class RunCounters {
  readonly #finished: Counter;
  readonly #attempts: Counter;
  readonly #tokens: Counter;
  readonly #cost: Counter;
  readonly #skills: Counter;
  readonly #times: Record<'wave' | 'step' | 'start', Histogram>;
  readonly #slots: Record<keyof typeof SLOTS, Slots>;
  readonly #timers = new WeakMap<Run, WaveTimer>();

  constructor(make: Instruments) {
    const scope = ['namespace', 'template'];
    this.#finished = make.counter('runs_finished_total', 'Ends of runs.', [...scope, 'phase']);
    this.#attempts = make.counter('step_attempts_total', 'Attempts that have ended.', ['namespace', 'outcome']);
    this.#tokens = make.counter('tokens_total', 'Tokens that models reported.', ['namespace', 'model', 'direction']);
    this.#cost = make.counter('cost_usd_total', 'Dollars spent on models that have a price.', ['namespace', 'model']);
    this.#skills = make.counter('skill_uses_total', 'Steps that ended, by each skill they had.', ['skill', 'outcome']);
    this.#times = {
      wave: make.histogram('wave_duration_seconds', "From a wave's first launch to its end.", scope, WORK_BUCKETS),
      step: make.histogram('step_duration_seconds', "From a step's first launch to its end.", scope, WORK_BUCKETS),
      start: make.histogram('step_start_seconds', 'From ready to working.', scope, START_BUCKETS),
    };
    const overflows = make.counter('label_overflows_total', 'Times that a value was replaced by _other.', ['label']);
    const slots = (label: keyof typeof SLOTS, families: Family[], histograms: Histogram[] = []): Slots => {
      overflows.inc({ label }, 0);
      return slotsFor(families, histograms, SLOTS[label], () => overflows.inc({ label }));
    };
    const phases = variants('phase', 'Succeeded', 'Failed', 'Cancelled');
    this.#slots = {
      template: slots('template', [[this.#finished, phases]], Object.values(this.#times)),
      namespace: slots('namespace', [[this.#attempts, variants('outcome', 'Succeeded', 'Failed', 'Lost')]]),
      skill: slots('skill', [[this.#skills, variants('outcome', 'Succeeded', 'Failed')]]),
      model: slots('model', [
        [this.#tokens, variants('direction', 'input', 'output')],
        [this.#cost, [{}]],
      ]),
    };
  }

  committed(namespace: string, run: Run, { at, entries }: Commit): void {
    const scope = this.#slots.template.take({ namespace, template: run.started?.policy?.template ?? '' }, at);
    const timer = this.#timers.get(run) ?? this.#open(namespace, run, at);
    for (const ms of timer.committed(run, entries)) this.#times.wave.observe(scope, seconds(ms));
    for (const entry of entries) this.#count({ namespace, scope, run, at }, entry);
  }

  /** Puts at zero what the run is known to count later. */
  #open(namespace: string, run: Run, at: number): WaveTimer {
    this.#slots.namespace.take({ namespace }, at);
    for (const model of modelsNamedBy(run)) this.#slots.model.take({ namespace, model }, at);
    const steps = [...run.steps.values()].map(({ step }) => step);
    this.#expectSkills(steps, at);
    const timer = new WaveTimer();
    this.#timers.set(run, timer);
    return timer;
  }

  #expectSkills(steps: readonly Step[], at: number): void {
    for (const skill of new Set(steps.flatMap(({ spec }) => spec.skills))) this.#slots.skill.take({ skill }, at);
  }

  #count(where: Where, entry: Entry): void {
    const { namespace, scope, run, at } = where;
    if (entry.kind === 'Finished') this.#finished.inc({ ...scope, phase: entry.phase });
    else if (entry.kind === 'Expanded') this.#expectSkills(entry.steps, at);
    else if (entry.kind === 'Checkpointed' && entry.usage) this.#spend(namespace, entry.usage, at);
    else if (entry.kind === 'Succeeded' || entry.kind === 'Failed') this.#end(where, entry);
    else if (entry.kind === 'Assigned') {
      const { live } = stepOf(run, entry.step);
      if (live) this.#times.start.observe(scope, seconds(at - live.readyAt));
    }
  }

  #spend(namespace: string, { model, inputTokens, outputTokens, usd = 0 }: Usage, at: number): void {
    const labels = this.#slots.model.take({ namespace, model }, at);
    this.#tokens.inc({ ...labels, direction: 'input' }, amount(inputTokens));
    this.#tokens.inc({ ...labels, direction: 'output' }, amount(outputTokens));
    this.#cost.inc(labels, amount(usd));
  }

  #end({ namespace, scope, run, at }: Where, entry: EntryOf<'Succeeded' | 'Failed'>): void {
    // No worker made attempt 0: it is the end of a fan, or of an approval. Nor does one make a rejection.
    if (entry.attempt === 0) return;
    const failed = entry.kind === 'Failed' ? entry : undefined;
    if (failed?.failure.reason !== REJECTED) {
      const outcome = failed?.lost ? 'Lost' : entry.kind;
      this.#attempts.inc({ ...this.#slots.namespace.take({ namespace }, at), outcome });
    }
    const state = stepOf(run, entry.step);
    if (failed?.retryAt !== undefined || !hasEndedStep(state)) return;
    this.#times.step.observe(scope, seconds(at - (state.startedAt ?? at)));
    for (const skill of state.skills?.ids ?? state.step.spec.skills) {
      this.#skills.inc({ ...this.#slots.skill.take({ skill }, at), outcome: entry.kind });
    }
  }
}

interface Where {
  namespace: string;
  scope: Labels;
  run: Run;
  at: number;
}

/** A counter throws on anything else, and a server's counts or another controller's clock must not end a run. */
const amount = (value: number): number => (Number.isFinite(value) && value > 0 ? value : 0);
const seconds = (ms: number): number => amount(ms) / 1000;

function slotsFor(families: Family[], histograms: Histogram[], limit: number, overflowed: () => void): Slots {
  return new Slots({
    limit,
    overflowed,
    open(labels) {
      for (const [counter, all] of families) for (const each of all) counter.inc({ ...labels, ...each }, 0);
      for (const histogram of histograms) histogram.zero(labels);
    },
    close(labels) {
      for (const [counter, all] of families) for (const each of all) counter.remove({ ...labels, ...each });
      for (const histogram of histograms) histogram.remove(labels);
    },
  });
}

const namesModels = z.object({
  model: z.string().optional(),
  agents: z.array(z.object(agentSchema.pick({ type: true, model: true }).shape)).optional(),
});

/** The log names no model of a catalog's agent before its first reply. */
function modelsNamedBy({ started, models }: Run): Set<string> {
  const { model: override, agents = [] } = namesModels.safeParse(started?.spec).data ?? {};
  if (override !== undefined) return new Set([...models, override.slice(override.indexOf('/') + 1)]);
  return new Set([...models, ...agents.filter(({ model }) => model).map(modelNameOf)]);
}

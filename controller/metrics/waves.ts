import type { Entry } from '../../core/run/entry.ts';
import { hasEndedStep } from '../../core/run/graph.ts';
import { stepOf } from '../../core/run/run.ts';
import type { Run, StepState } from '../../core/run/run.ts';
import { isTask } from '../../core/workflow/step.ts';

interface Wave {
  /** A fan stands for its items. */
  steps: StepState[];
  open: Set<StepState>;
}

/** Finds the waves that each commit of one run ends. It walks the graph only when that has grown or was retried. */
export class WaveTimer {
  #waves?: Map<number, Wave>;

  /** The milliseconds that each such wave took. One whose steps were all skipped has none. */
  committed(run: Run, entries: readonly Entry[]): number[] {
    const ended = entries
      .flatMap((entry) => (endsStep(entry) ? stepOf(run, entry.step) : []))
      .filter((state) => hasEndedStep(state));
    if (!this.#waves || entries.some(addsWork)) this.#waves = wavesOf(run, new Set(ended));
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

function endsStep(entry: Entry): entry is Extract<Entry, { kind: 'Succeeded' | 'Failed' | 'Skipped' }> {
  return entry.kind === 'Succeeded' || entry.kind === 'Failed' || entry.kind === 'Skipped';
}

function addsWork(entry: Entry): boolean {
  return entry.kind === 'Expanded' || (entry.kind === 'Commanded' && entry.action === 'Retry');
}

function wavesOf(run: Run, justEnded: ReadonlySet<StepState>): Map<number, Wave> {
  const waves = new Map<number, Wave>();
  for (const state of run.steps.values()) {
    if (state.item || !isTask(state.step)) continue;
    const wave = waves.get(state.step.wave) ?? { steps: [], open: new Set() };
    waves.set(state.step.wave, wave);
    wave.steps.push(state);
    if (!hasEndedStep(state) || justEnded.has(state)) wave.open.add(state);
  }
  return waves;
}

import { worstOf } from '../../core/run/health.ts';
import { countSteps } from '../../core/run/step-count.ts';
import type { ShownStep, ShownWave } from './shown.ts';
import { statusLabel, worstLabel } from './status-label.ts';

/** Each wave with the health of its worst step. The page calls this too, so that no update has to carry the waves. */
export function groupWaves(steps: Iterable<ShownStep>): ShownWave[] {
  const byWave = new Map<number, ShownStep[]>();
  for (const step of steps) {
    const its = byWave.get(step.wave) ?? [];
    its.push(step);
    byWave.set(step.wave, its);
  }
  return [...byWave]
    .map(([wave, its]) => ({
      wave,
      health: worstOf(its)?.health ?? 'Complete',
      label: worstLabel(its.map(statusLabel)),
      ...countSteps(its),
    }))
    .sort((a, b) => a.wave - b.wave);
}

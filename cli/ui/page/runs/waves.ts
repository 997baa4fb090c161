import { healths } from '../../../../core/run/health.ts';
import type { Health } from '../../../../core/run/health.ts';
import type { ShownStep, ShownWave } from '../../../runs/shown.ts';

/** 0 for the worst. */
export const rankOf = (health: Health): number => healths.indexOf(health);

export const isDone = ({ phase }: ShownStep): boolean => phase === 'Succeeded' || phase === 'Skipped';

/** Each wave with the health of its worst step. The page counts these itself, so that no update has to carry them. */
export function wavesOf(steps: Iterable<ShownStep>): ShownWave[] {
  const waves = new Map<number, ShownWave>();
  for (const step of steps) {
    const wave = waves.get(step.wave) ?? { wave: step.wave, health: 'Complete', done: 0, total: 0 };
    waves.set(step.wave, wave);
    wave.total++;
    if (isDone(step)) wave.done++;
    if (rankOf(step.health) < rankOf(wave.health)) wave.health = step.health;
  }
  return [...waves.values()].sort((a, b) => a.wave - b.wave);
}

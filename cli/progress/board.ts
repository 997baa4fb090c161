import { styleText } from 'node:util';
import { createLogUpdate } from 'log-update';
import { truncate } from '../../core/input/text.ts';
import { healths } from '../../core/run/health.ts';
import type { Health } from '../../core/run/health.ts';
import { countDone } from '../../core/run/summary.ts';
import type { RunSummary, StepSummary, WaveSummary } from '../../core/run/summary.ts';
import type { Terminal } from '../terminal.ts';
import { durationOf, oneLine } from './display.ts';
import type { Display } from './display.ts';

type Colour = 'red' | 'yellow' | 'cyan' | 'green' | 'dim';

const MARKS: Record<Health, [string, Colour]> = {
  Failed: ['✗', 'red'],
  Stalled: ['!', 'red'],
  Blocked: ['‖', 'yellow'],
  Concern: ['?', 'yellow'],
  Healthy: ['●', 'cyan'],
  Waiting: ['·', 'dim'],
  Complete: ['✓', 'green'],
};

interface Row {
  text: string;
  health: Health;
  /** A step that waits or is done. Its wave's row says as much. */
  quiet?: boolean;
}

/** As wide as `59m59s`, so that what follows a time stands still. */
const TIME_WIDTH = 6;

const rankOf = ({ health, quiet }: Row): number => healths.indexOf(health) + (quiet ? healths.length : 0);

/** The waves and their steps, drawn again in place. Where they don't fit, the least healthy steps stay, then the waves. */
export function boardOf(name: string, { stderr, env }: Terminal): Display {
  const draw = createLogUpdate(stderr, { showCursor: true });
  const paint = ({ text, health }: Row): string => {
    const line = truncate(text, (stderr.columns || 80) - 1);
    return env.NO_COLOR ? line : styleText(MARKS[health][1], line);
  };
  return {
    show(summary, activities) {
      const room = Math.max(3, (stderr.rows || 24) - 3);
      const width = Math.min(40, Math.max(0, ...summary.steps.map(({ id }) => id.length)));
      const rows = summary.waves.flatMap((wave) => [
        waveRow(wave),
        ...wave.steps.map((step) => stepRow(step, width, activities)),
      ]);
      const kept = new Set(rows.toSorted((a, b) => rankOf(a) - rankOf(b)).slice(0, room));
      const more = rows.length > room ? [`  …and ${rows.length - room} more lines`] : [];
      draw([headline(name, summary), ...rows.filter((row) => kept.has(row)).map(paint), ...more].join('\n'));
    },
    close() {
      draw.done();
      stderr.write('\n');
    },
  };
}

function headline(name: string, summary: RunSummary): string {
  const { phase, steps, message = '' } = summary;
  const state = phase === 'Pending' ? oneLine(message) : `${countDone(steps)}/${steps.length}  ${durationOf(summary)}`;
  return `${name}  ${phase}  ${state}`;
}

function waveRow({ wave, health, steps }: WaveSummary): Row {
  return { health, text: `wave ${wave}  ${countDone(steps)}/${steps.length}` };
}

function stepRow(step: StepSummary, width: number, activities: ReadonlyMap<string, string>): Row {
  const { id, phase, health, attempts, reason } = step;
  const doing = health === 'Healthy' ? activities.get(id) : undefined;
  const notes = [
    durationOf(step).padStart(TIME_WIDTH),
    phase === 'Running' && attempts > 1 && `attempt ${attempts}`,
    reason,
    doing && oneLine(doing),
  ];
  const text = `  ${MARKS[health][0]} ${id.padEnd(width)}  ${notes.filter(Boolean).join('  ')}`.trimEnd();
  return { health, text, quiet: health === 'Waiting' || health === 'Complete' };
}

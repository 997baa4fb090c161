import { styleText } from 'node:util';
import { createLogUpdate } from 'log-update';
import { truncate } from '../../core/input/text.ts';
import { countDone, healths } from '../../core/run/summary.ts';
import type { Health, RunSummary, StepSummary, WaveSummary } from '../../core/run/summary.ts';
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
}

/** The waves and their steps, drawn again in place. Where they don't fit, the least healthy rows stay. */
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
      const kept = new Set(
        rows.toSorted((a, b) => healths.indexOf(a.health) - healths.indexOf(b.health)).slice(0, room),
      );
      const more = rows.length > room ? [`  …and ${rows.length - room} more lines`] : [];
      draw([headline(name, summary), ...rows.filter((row) => kept.has(row)).map(paint), ...more].join('\n'));
    },
    close: () => draw.done(),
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
    durationOf(step),
    phase === 'Running' && attempts > 1 && `attempt ${attempts}`,
    reason,
    doing && oneLine(doing),
  ];
  return { health, text: `  ${MARKS[health][0]} ${id.padEnd(width)}  ${notes.filter(Boolean).join('  ')}` };
}

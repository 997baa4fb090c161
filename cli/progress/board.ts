import { styleText } from 'node:util';
import { createLogUpdate } from 'log-update';
import { truncate } from '../../core/input/text.ts';
import { healths } from '../../core/run/health.ts';
import type { Health } from '../../core/run/health.ts';
import { formatUsd } from '../../core/run/spending.ts';
import { countItems, foldFans } from '../runs/shown.ts';
import type { Folded, Shown, ShownStep, ShownWave } from '../runs/shown.ts';
import type { Terminal } from '../terminal.ts';
import { oneLine } from '../text.ts';
import { durationOf } from './display.ts';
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

/** How many troubled items a fan shows, and how many rows the board has under a question. */
const FEW = 5;

const rankOf = ({ health, quiet }: Row): number => healths.indexOf(health) + (quiet ? healths.length : 0);

/** The waves and their steps, drawn again in place. Where they don't fit, the least healthy steps stay, then the waves. */
export function boardOf(name: string, { stderr, env }: Terminal): Display {
  const draw = createLogUpdate(stderr, { showCursor: true });
  const paint = ({ text, health }: Row): string => {
    const line = truncate(text, (stderr.columns || 80) - 1);
    return env.NO_COLOR ? line : styleText(MARKS[health][1], line);
  };
  let above: ((frame: string) => void) | undefined;
  return {
    show(shown, activities) {
      const room = Math.min(Math.max(3, (stderr.rows || 24) - 3), above ? FEW : Infinity);
      const rows = rowsOf(shown, activities);
      const kept = new Set(rows.toSorted((a, b) => rankOf(a) - rankOf(b)).slice(0, room));
      const more = rows.length > room ? [`  …and ${rows.length - room} more lines`] : [];
      const head = truncate(headline(name, shown), (stderr.columns || 80) - 1);
      (above ?? draw)([head, ...rows.filter((row) => kept.has(row)).map(paint), ...more].join('\n'));
    },
    lend(to) {
      draw.clear();
      above = to;
      return () => (above = undefined);
    },
    close() {
      draw.done();
      stderr.write('\n');
    },
  };
}

function headline(name: string, shown: Shown): string {
  const { phase, done, total, usage, message = '' } = shown;
  const cost = usage?.usd ? `  ${formatUsd(usage.usd)}` : '';
  return `${name}  ${phase}  ${phase === 'Pending' ? oneLine(message) : `${done}/${total}  ${durationOf(shown)}${cost}`}`;
}

function rowsOf({ steps, waves, partial }: Shown, activities: ReadonlyMap<string, string>): Row[] {
  const folded = foldFans(steps);
  const listed = ({ step, troubled }: Folded): ShownStep[] => [step, ...troubled.slice(0, FEW)];
  const width = Math.min(40, Math.max(0, ...folded.flatMap(listed).map(({ id }) => id.length)));
  const byWave = new Map(waves.map((wave) => [wave.wave, [waveRow(wave)]]));
  for (const each of folded) {
    const counts = each.items.length > 0 && !partial ? countItems(each.items) : undefined;
    const doing = (step: ShownStep): string | undefined => activities.get(step.id) ?? step.activity;
    const rows = listed(each).map((step) => stepRow(step, width, step === each.step ? counts : undefined, doing(step)));
    byWave.get(each.step.wave)?.push(...rows);
  }
  return [...byWave.values()].flat();
}

function waveRow({ wave, health, done, total }: ShownWave): Row {
  return { health, text: `wave ${wave}  ${done}/${total}` };
}

function stepRow(step: ShownStep, width: number, counts: string | undefined, doing: string | undefined): Row {
  const { id, phase, health, attempts, reason, message } = step;
  const quiet = health === 'Waiting' || health === 'Complete';
  const detail = health === 'Healthy' ? doing : !quiet && phase !== 'Failed' && !counts && message;
  const notes = [
    durationOf(step).padStart(TIME_WIDTH),
    counts,
    step.reused && 'reused',
    phase === 'Running' && attempts > 1 && `attempt ${attempts}`,
    phase === 'Skipped' ? 'skipped' : reason && oneLine(reason),
    detail && oneLine(truncate(detail, 400)),
  ];
  const mark = phase === 'Skipped' ? '–' : MARKS[health][0];
  return { health, quiet, text: `  ${mark} ${id.padEnd(width)}  ${notes.filter(Boolean).join('  ')}`.trimEnd() };
}

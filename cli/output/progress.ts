import { styleText } from 'node:util';
import { createLogUpdate } from 'log-update';
import {
  countInPhase,
  describeItemCounts,
  getElapsedMs,
  getStatusLabel,
  groupFanItems,
  type RunView,
  type StepGroup,
  type StepView,
} from '../../client/runs/view.ts';
import { sanitizeLine } from '../../client/text.ts';
import type { Reason } from '../../core/api/reasons.ts';
import { CHECKOUT_STEP, PATCH_STEP } from '../../core/api/step.ts';
import { formatDuration } from '../../core/clock.ts';
import { healthLevels, type Health } from '../../core/run/health.ts';
import { formatUsd } from '../../core/run/spending.ts';
import { formatCount, truncate } from '../../core/text.ts';
import type { Terminal } from './terminal.ts';

export interface RunProgress extends Omit<ProgressDisplay, 'show'> {
  /** `getView` is called only when a frame is drawn, because it walks the whole graph. */
  update(getView: () => RunView): void;
  activity(step: string, activity: string): void;
}

/** Draws a run's progress on stderr. `activities` maps a step to its worker's current activity. */
interface ProgressDisplay {
  show(view: RunView, activities: ReadonlyMap<string, string>): void;
  /** Yields the terminal to a prompt until the returned function is called. Meanwhile, frames go to `above`. */
  yieldToPrompt(above: (frame: string) => void): () => void;
  close(): void;
}

const DRAW_EVERY_MS = 100;
/** After a frame, drawing pauses for this multiple of the frame's cost, so that a large run is redrawn less often. */
const DRAW_BACKOFF_FACTOR = 20;

/** Shows a live board of the waves on a terminal, or a plain line for each change in a pipe. */
export function showProgress(name: string, terminal: Terminal): RunProgress {
  const live = terminal.stderr.isTTY && terminal.env.TERM !== 'dumb';
  const display = live ? createBoardDisplay(name, terminal) : createLineDisplay(name, terminal);
  const activities = new Map<string, string>();
  let pending: (() => RunView) | undefined;
  let latest: RunView | undefined;
  const draw = (): void => {
    if (!pending && !live) return;
    latest = pending?.() ?? latest;
    pending = undefined;
    if (latest) display.show(latest, activities);
  };
  let nextDrawAt = 0;
  const timer = setInterval(() => {
    const start = performance.now();
    if (start < nextDrawAt) return;
    draw();
    nextDrawAt = start + DRAW_BACKOFF_FACTOR * (performance.now() - start);
  }, DRAW_EVERY_MS).unref();
  return {
    update(getView) {
      pending = getView;
      if (!latest) draw();
    },
    activity: (step, activity) => void activities.set(step, activity),
    yieldToPrompt: (above) => display.yieldToPrompt(above),
    close() {
      clearInterval(timer);
      draw();
      display.close();
    },
  };
}

type Colour = 'red' | 'yellow' | 'cyan' | 'green' | 'dim';

const SYMBOLS: Record<Health, [string, Colour]> = {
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
  /** A waiting or completed step. It is dropped first when space is short, since its wave's row covers it. */
  quiet?: boolean;
}

/** The width of `59m59s`, so that the columns after the time don't shift. */
const TIME_WIDTH = 6;

/** How many unhealthy items a fan lists, and how many rows the board keeps while a prompt is open. */
const SHORT_LIST_ROWS = 5;

const rankRow = ({ health, quiet }: Row): number => healthLevels.indexOf(health) + (quiet ? healthLevels.length : 0);

/** Redraws the waves and steps in place. If they don't fit, it keeps the least healthy steps, then the waves. */
function createBoardDisplay(name: string, { stderr, env }: Terminal): ProgressDisplay {
  const draw = createLogUpdate(stderr, { showCursor: true });
  const paint = ({ text, health }: Row): string => {
    const line = truncate(text, (stderr.columns || 80) - 1);
    return env.NO_COLOR ? line : styleText(SYMBOLS[health][1], line);
  };
  let above: ((frame: string) => void) | undefined;
  return {
    show(view, activities) {
      const maxRows = Math.min(Math.max(3, (stderr.rows || 24) - 3), above ? SHORT_LIST_ROWS : Infinity);
      const rows = buildRows(view, activities);
      const kept = new Set(rows.toSorted((a, b) => rankRow(a) - rankRow(b)).slice(0, maxRows));
      const more = rows.length > maxRows ? [`  …and ${rows.length - maxRows} more lines`] : [];
      const head = truncate(formatHeadline(name, view), (stderr.columns || 80) - 1);
      (above ?? draw)([head, ...rows.filter((row) => kept.has(row)).map(paint), ...more].join('\n'));
    },
    yieldToPrompt(to) {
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

function formatHeadline(name: string, view: RunView): string {
  const { phase, done, total, usage, message = '' } = view;
  const cost = usage?.usd ? `  ${formatUsd(usage.usd)}` : '';
  return `${name}  ${phase}  ${phase === 'Pending' ? sanitizeLine(message) : `${done}/${total}  ${formatElapsed(view)}${cost}`}`;
}

function buildRows({ steps, waves, partial }: RunView, activities: ReadonlyMap<string, string>): Row[] {
  const groups = groupFanItems(steps);
  const listed = ({ step, unhealthy }: StepGroup): StepView[] => [step, ...unhealthy.slice(0, SHORT_LIST_ROWS)];
  const width = Math.min(40, Math.max(0, ...groups.flatMap(listed).map(({ id }) => id.length)));
  const byWave = new Map<number, Row[]>();
  for (const { wave, health, done, total } of waves)
    byWave.set(wave, [{ health, text: `wave ${wave}  ${done}/${total}` }]);
  for (const group of groups) {
    const counts = group.items.length > 0 && !partial ? describeItemCounts(group.items) : undefined;
    for (const step of listed(group)) {
      const row = buildStepRow(step, width, step === group.step ? counts : undefined, activities.get(step.id));
      byWave.get(group.step.wave)?.push(row);
    }
  }
  return [...byWave.values()].flat();
}

function buildStepRow(step: StepView, width: number, counts: string | undefined, activity = step.activity): Row {
  const { id, phase, health, attempts, reason, message } = step;
  const quiet = health === 'Waiting' || health === 'Complete';
  const detail = health === 'Healthy' ? activity : !quiet && phase !== 'Failed' && !counts && message;
  const notes = [
    formatElapsed(step).padStart(TIME_WIDTH),
    counts,
    step.reused && 'reused',
    phase === 'Running' && attempts > 1 && `attempt ${attempts}`,
    phase === 'Skipped' ? 'skipped' : reason && sanitizeLine(reason),
    detail && sanitizeLine(truncate(detail, 400)),
  ];
  const symbol = phase === 'Skipped' ? '–' : SYMBOLS[health][0];
  return { health, quiet, text: `  ${symbol} ${id.padEnd(width)}  ${notes.filter(Boolean).join('  ')}`.trimEnd() };
}

/** How many unhealthy items of a fan get lines of their own. */
const MAX_ITEMS_LOGGED = 10;

const WAIT_PHRASES: Partial<Record<Reason, string>> = {
  AwaitingApproval: 'waits for approval',
  AwaitingAnswer: 'asks',
  AwaitingDecision: 'failed, and waits for a decision',
};

/** Prints one plain line for each change, for logs and pipes. A fan gets a line for each tenth of its items. */
export function createLineDisplay(name: string, { stderr }: Terminal): ProgressDisplay {
  const lastLogged = new Map<string, string>();
  const loggedItems = new Map<string, Set<string>>();
  let buffered: string[] | undefined;
  /** Prints the line unless `changeKey` is unchanged since the last line under this key. */
  const logOnChange = (key: string, line: string | undefined, changeKey = line): void => {
    if (!line || changeKey === undefined || lastLogged.get(key) === changeKey) return;
    lastLogged.set(key, changeKey);
    if (buffered) buffered.push(`${sanitizeLine(line)}\n`);
    else stderr.write(`${sanitizeLine(line)}\n`);
  };
  const logStep = (step: StepView, change = describeStepChange(step), changeKey = change): void =>
    logOnChange(step.id, change && `wave ${step.wave}: ${step.id} ${change}`, changeKey);
  const logFan = ({ step, items, unhealthy }: StepGroup): void => {
    const ids = loggedItems.get(step.id) ?? new Set();
    loggedItems.set(step.id, ids);
    for (const { id } of unhealthy) if (ids.size < MAX_ITEMS_LOGGED) ids.add(id);
    for (const item of items) if (ids.has(item.id)) logStep(item);
    if (unhealthy.some(({ id }) => !ids.has(id)))
      logOnChange(`${step.id}:`, `wave ${step.wave}: ${step.id} has more unhealthy items, which "get" shows`);
    const tenth = Math.floor((10 * (countInPhase(items, 'Succeeded') + countInPhase(items, 'Failed'))) / items.length);
    if (step.phase !== 'Running') logStep(step, `${describeStepChange(step)}: ${describeItemCounts(items)}`);
    else if (step.reason === 'BudgetSpent') logStep(step, describeStepChange(step), step.reason);
    else logStep(step, `is at ${describeItemCounts(items)}`, String(tenth));
  };
  return {
    show({ phase, message, steps, waves, total, partial }) {
      const groups = groupFanItems(steps);
      const size = `${formatCount(partial ? total : groups.length, 'step')} in ${formatCount(waves.length, 'wave')}`;
      if (phase === 'Pending') logOnChange('', message && `${name}: pending: ${message}`);
      else if (phase === 'Suspended') logOnChange('', `${name}: ${message}`);
      // The checkout and patch steps are listed only while they run, so they would make the step count flicker.
      else if (total > 0 && !steps.some(({ id }) => id === CHECKOUT_STEP || id === PATCH_STEP))
        logOnChange('', `${name}: ${size}`);
      for (const each of groups.toSorted((a, b) => a.step.wave - b.step.wave)) {
        if (each.items.length > 0 && !partial) logFan(each);
        else if (each.step.itemOf === undefined) logStep(each.step);
      }
    },
    yieldToPrompt() {
      buffered = [];
      return () => {
        stderr.write(buffered?.join('') ?? '');
        buffered = undefined;
      };
    },
    close() {},
  };
}

function describeStepChange(step: StepView): string | undefined {
  const { phase, health, attempts, reason, message = '', reused, differences: [difference] = [] } = step;
  const time = formatElapsed(step);
  const concern = health === 'Concern' ? `, with a concern: ${message}` : '';
  // A spent budget is reported only by the step whose call it stopped, not by pending steps.
  if (health === 'Blocked' && phase === 'Pending' && reason === 'BudgetSpent') return undefined;
  if (health === 'Blocked') return `${(reason && WAIT_PHRASES[reason]) ?? 'is blocked'}: ${message}`;
  switch (phase) {
    case 'Pending':
      return undefined;
    case 'Running':
      if (getStatusLabel(step) === 'Interrupted') return 'was interrupted';
      if (health === 'Stalled') return `is stalled: ${message}`;
      if (health === 'Concern') return `is a concern: ${message}`;
      if (health === 'Waiting') return reason === 'Suspended' ? 'is suspended' : undefined;
      if (reason !== undefined) return `is tried again, after: ${message}`;
      return difference ? `started, as ${difference.message}` : 'started';
    case 'Succeeded':
      return reused ? `was reused${concern}` : `succeeded${time && ` in ${time}`}${concern}`;
    case 'Failed':
      return `failed (${reason})${attempts > 1 ? ` in attempt ${attempts}` : ''}`;
    case 'Skipped':
      return `was skipped: ${message}`;
    case 'Cancelled':
      return 'was cancelled';
  }
}

export function formatElapsed(times: Parameters<typeof getElapsedMs>[0]): string {
  const ms = getElapsedMs(times);
  return ms === undefined ? '' : formatDuration(ms);
}

/** The time since `at`, in whole seconds and at least one. */
export function formatAge(at: number): string {
  return formatDuration(Math.max(1, Math.round((Date.now() - at) / 1000)) * 1000);
}

import { count } from '../../core/input/text.ts';
import { CHECKOUT_STEP, PATCH_STEP } from '../../core/workflow/step.ts';
import { among, countItems, foldFans } from '../runs/shown.ts';
import type { Folded, ShownStep } from '../runs/shown.ts';
import { INTERRUPTED, statusLabel } from '../runs/status-label.ts';
import type { Terminal } from '../terminal.ts';
import { oneLine } from '../text.ts';
import { durationOf } from './display.ts';
import type { Display } from './display.ts';

/** How many of a fan's items get lines of their own, once they are troubled. */
const ITEMS_TOLD = 10;

const WAITS: Record<string, string> = {
  AwaitingApproval: 'waits for approval',
  AwaitingAnswer: 'asks',
  AwaitingDecision: 'failed, and waits for a decision',
};

/** One plain line for each change, for logs and pipes. A fan gets one for each tenth of its items. */
export function linesOf(name: string, { stderr }: Terminal): Display {
  const said = new Map<string, string>();
  const told = new Map<string, Set<string>>();
  let held: string[] | undefined;
  /** Says the line unless `mark` is what it was when last said under this key. */
  const say = (key: string, line: string | undefined, mark = line): void => {
    if (!line || mark === undefined || said.get(key) === mark) return;
    said.set(key, mark);
    if (held) held.push(`${oneLine(line)}\n`);
    else stderr.write(`${oneLine(line)}\n`);
  };
  const tell = (step: ShownStep, news = newsOf(step), mark = news): void =>
    say(step.id, news && `wave ${step.wave}: ${step.id} ${news}`, mark);
  const tellFan = ({ step, items, troubled }: Folded): void => {
    const ids = told.get(step.id) ?? new Set();
    told.set(step.id, ids);
    for (const { id } of troubled) if (ids.size < ITEMS_TOLD) ids.add(id);
    for (const item of items) if (ids.has(item.id)) tell(item);
    const untold = troubled.some(({ id }) => !ids.has(id));
    if (untold) say(`${step.id}:`, `wave ${step.wave}: ${step.id} has more unhealthy items, which "get" shows`);
    const tenth = Math.floor((10 * (among(items, 'Succeeded') + among(items, 'Failed'))) / items.length);
    if (step.phase !== 'Running') tell(step, `${newsOf(step)}: ${countItems(items)}`);
    else if (step.reason === 'BudgetSpent') tell(step, newsOf(step), step.reason);
    else tell(step, `is at ${countItems(items)}`, String(tenth));
  };
  return {
    show({ phase, message, steps, waves, total, partial }) {
      const folded = foldFans(steps);
      if (phase === 'Pending') say('', message && `${name}: pending: ${message}`);
      else if (phase === 'Suspended') say('', `${name}: ${message}`);
      // These two are listed only for a while, so they would change the count and change it back.
      else if (total > 0 && !steps.some(({ id }) => id === CHECKOUT_STEP || id === PATCH_STEP))
        say('', `${name}: ${count(partial ? total : folded.length, 'step')} in ${count(waves.length, 'wave')}`);
      for (const each of folded.toSorted((a, b) => a.step.wave - b.step.wave)) {
        if (each.items.length > 0 && !partial) tellFan(each);
        else if (each.step.itemOf === undefined) tell(each.step);
      }
    },
    lend() {
      held = [];
      return () => {
        stderr.write(held?.join('') ?? '');
        held = undefined;
      };
    },
    close() {},
  };
}

function newsOf(step: ShownStep): string | undefined {
  const { phase, health, attempts, reason, message = '', reused, differences: [difference] = [] } = step;
  const time = durationOf(step);
  // A step that has not begun says nothing of a spent budget: the one whose call it stopped does.
  if (health === 'Blocked')
    return phase === 'Pending' && reason === 'BudgetSpent'
      ? undefined
      : `${WAITS[reason ?? ''] ?? 'is blocked'}: ${message}`;
  switch (phase) {
    case 'Pending':
      return undefined;
    case 'Running':
      if (statusLabel(step) === INTERRUPTED) return 'was interrupted';
      if (health === 'Stalled') return `is stalled: ${message}`;
      if (health === 'Concern') return `is a concern: ${message}`;
      if (health === 'Waiting') return reason === 'Suspended' ? 'is suspended' : undefined;
      if (reason !== undefined) return `is tried again, after: ${message}`;
      return difference ? `started, as ${difference.message}` : 'started';
    case 'Succeeded':
      if (reused) return `was reused${health === 'Concern' ? `, with a concern: ${message}` : ''}`;
      return `succeeded${time && ` in ${time}`}${health === 'Concern' ? `, with a concern: ${message}` : ''}`;
    case 'Failed':
      return `failed (${reason})${attempts > 1 ? ` in attempt ${attempts}` : ''}`;
    case 'Skipped':
      return `was skipped: ${message}`;
    case 'Cancelled':
      return 'was cancelled';
  }
}

import { DONE } from '../../runs/runs.ts';
import type { Order } from '../../runs/runs.ts';
import type { RunView } from '../../runs/view.ts';
import type { RunHead } from '../api.ts';

/** The run as the sender of an order last saw it. */
export type SeenRun = Partial<Pick<RunHead, 'startedAt' | 'decisionCount'>>;

/**
 * Refuses an order that was meant for an earlier run of the same name, or that has been given since the sender looked,
 * as from a second tab or after a lost response. Where an order names a wait, the engine checks that instead.
 */
export function whyOutdated(view: RunView, order: Order, { startedAt, decisionCount }: SeenRun): string | undefined {
  if (startedAt !== undefined && startedAt !== view.summary().startedAt)
    return `the run that this was meant for is gone, and "${view.stored.name}" is a later one. Look at it first.`;
  if (decisionCount === undefined || order.wait !== undefined) return undefined;
  const same = view.decisions
    .slice(decisionCount)
    .filter(({ action, step }) => action === order.action && step === order.step)
    .find(({ event, note }) => order.action !== 'Feedback' || (event === order.event && note === order.note));
  const by = same?.by ? ` by ${same.by}` : '';
  return same && `it was already ${DONE[same.action]}${by} since you last looked. Look at the run again first.`;
}

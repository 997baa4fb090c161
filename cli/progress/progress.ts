import type { RunSummary } from '../../core/run/summary.ts';
import type { Terminal } from '../terminal.ts';
import { boardOf } from './board.ts';
import { linesOf } from './lines.ts';

export interface Progress {
  /** `summary` is called only when there is something to draw, as it costs a pass over the graph. */
  update(summary: () => RunSummary): void;
  activity(step: string, activity: string): void;
  close(): void;
}

const DRAW_EVERY_MS = 100;

/** A live board of the waves on a terminal, and a plain line for each change in a pipe. */
export function showProgress(name: string, terminal: Terminal): Progress {
  const live = terminal.stderr.isTTY && terminal.env.TERM !== 'dumb';
  const display = live ? boardOf(name, terminal) : linesOf(name, terminal);
  const activities = new Map<string, string>();
  let pending: (() => RunSummary) | undefined;
  let latest: RunSummary | undefined;
  const draw = (): void => {
    if (!pending && !live) return;
    latest = pending?.() ?? latest;
    pending = undefined;
    if (latest) display.show(latest, activities);
  };
  const timer = setInterval(draw, DRAW_EVERY_MS).unref();
  return {
    update(summary) {
      pending = summary;
      if (!latest) draw();
    },
    activity: (step, activity) => void activities.set(step, activity),
    close() {
      clearInterval(timer);
      draw();
      display.close();
    },
  };
}

import type { Shown } from '../runs/shown.ts';
import type { Terminal } from '../terminal.ts';
import { boardOf } from './board.ts';
import type { Display } from './display.ts';
import { linesOf } from './lines.ts';

export interface Progress {
  /** `summary` is called only when there is something to draw, as it costs a pass over the graph. */
  update(summary: () => Shown): void;
  activity(step: string, activity: string): void;
  lend: Display['lend'];
  close(): void;
}

const DRAW_EVERY_MS = 100;
/** A large run is drawn less often, so that drawing takes at most one part in so many of the time. */
const REST_FACTOR = 20;

/** A live board of the waves on a terminal, and a plain line for each change in a pipe. */
export function showProgress(name: string, terminal: Terminal): Progress {
  const live = terminal.stderr.isTTY && terminal.env.TERM !== 'dumb';
  const display = live ? boardOf(name, terminal) : linesOf(name, terminal);
  const activities = new Map<string, string>();
  let pending: (() => Shown) | undefined;
  let latest: Shown | undefined;
  const draw = (): void => {
    if (!pending && !live) return;
    latest = pending?.() ?? latest;
    pending = undefined;
    if (latest) display.show(latest, activities);
  };
  let restUntil = 0;
  const timer = setInterval(() => {
    const start = performance.now();
    if (start < restUntil) return;
    draw();
    restUntil = start + REST_FACTOR * (performance.now() - start);
  }, DRAW_EVERY_MS).unref();
  return {
    update(summary) {
      pending = summary;
      if (!latest) draw();
    },
    activity: (step, activity) => void activities.set(step, activity),
    lend: (above) => display.lend(above),
    close() {
      clearInterval(timer);
      draw();
      display.close();
    },
  };
}

import type { Command } from '../../core/run/events.ts';
import type { Cause } from '../../core/run/report.ts';
import type { CallLedger } from '../../core/run/spending.ts';
import { summarizeRun } from '../../core/run/summary.ts';
import { openRun, type RunDriver } from '../../engine/driver/driver.ts';
import { RateLimiter } from '../../engine/driver/rate-limiter.ts';
import { FencedError } from '../../engine/log/log.ts';
import type { Store } from '../../engine/store.ts';
import { launcherOf } from './pods.ts';
import { faultyStore } from './store.ts';
import type { World } from './world.ts';

export interface Controller {
  closing: AbortController;
  /** Once it has opened the run. */
  driver?: RunDriver;
}

const KILLED = 'killed';

/** Does for the real driver what the reconciler does: opens the run, delivers commands, and opens it anew if fenced. */
export class Leadership {
  readonly commands: Command[] = [];
  readonly #world: World;
  readonly #store: Store;
  #leader?: Controller;
  #hold?: Cause;

  constructor(world: World, store: Store) {
    this.#world = world;
    this.#store = store;
  }

  elect() {
    const { controllers, referee } = this.#world;
    const controller: Controller = { closing: new AbortController() };
    const { signal } = controller.closing;
    controllers.push((this.#leader = controller));
    this.#world.unread.add(this.#world.name);
    signal.addEventListener('abort', () => {
      controllers.splice(controllers.indexOf(controller), 1);
      if (signal.reason === KILLED) return;
      referee.note('fenced');
      referee.check(signal.reason instanceof FencedError, `a driver ends only when fenced, not by ${signal.reason}`);
      if (this.#leader === controller && !referee.violation) this.elect();
    });
    this.#open(controller).catch((error: unknown) => controller.closing.abort(error));
  }

  /** Another controller leads after `gapMs`, and the present one dies after `lingerMs`. */
  replace({ gapMs, lingerMs }: { gapMs: number; lingerMs: number }) {
    const old = this.#leader;
    if (!old) return;
    this.#leader = undefined;
    this.#world.unread.add(this.#world.name);
    this.#world.clock.after(lingerMs, () => old.closing.abort(KILLED));
    this.#world.clock.after(gapMs, () => this.elect());
  }

  hold(cause: Cause | undefined) {
    this.#hold = cause;
    for (const { driver } of this.#world.controllers) driver?.setSchedulingPause(cause);
  }

  command(action: Command['action'], fields: Partial<Command> = {}) {
    const command = { id: `command-${this.commands.length}`, action, ...fields };
    this.commands.push(command);
    for (const { driver } of this.#world.controllers) driver?.command(command).catch(() => {});
  }

  #bookFor(controller: Controller) {
    const { book, unread, name } = this.#world;
    return Object.assign(new RateLimiter(), {
      open: (run: string, ledger: CallLedger) => this.#leader === controller && book.open(run, ledger),
      close: book.close.bind(book),
      markUncertain: book.markUncertain.bind(book),
      getOtherRunsCalls: (own: CallLedger, key: string, now: number) =>
        [...unread].some((run) => run !== name) ? undefined : book.getOtherRunsCalls(own, key, now),
    });
  }

  async #open(controller: Controller) {
    const world = this.#world;
    const { clock, random, referee, scenario } = world;
    const { closing } = controller;
    const store = faultyStore(this.#store, world);
    let length = 0;
    const driver = await openRun({
      name: 'simulated',
      store: {
        ...store,
        create: (sequence, ...rest) => store.create((length = sequence), ...rest),
        // The reconciler tries a failed read again.
        async list(signal) {
          for (;;) {
            const records = await store.list(signal).catch(() => undefined);
            if (records) return records;
          }
        },
      },
      launcher: launcherOf(world, closing.signal),
      clock,
      closing,
      // The runs' controllers fail apart here, so only the last one that leads may speak for its run's calls.
      rates: { limiter: this.#bookFor(controller), run: world.name },
      observer: {
        committed: (run) => referee.observed.set(length, summarizeRun(run)),
        refused: (refusal) => referee.note(`refused:${refusal}`),
      },
      async expand() {
        await clock.wait(random.between(0, 500));
        if (random.chance(scenario.rates.storeFails)) throw new Error('the catalog is unavailable');
        return { steps: scenario.planned, warnings: [] };
      },
      onRetry() {},
    });
    if (driver.isEmpty) await driver.begin(scenario.first);
    controller.driver = driver;
    if (this.#leader === controller) world.unread.delete(world.name);
    driver.setSchedulingPause(this.#hold);
    await Promise.all(this.commands.map((command) => driver.command(command)));
  }
}

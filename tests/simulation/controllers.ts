import type { Driver } from '../../controller/driver/driver.ts';
import { openRun } from '../../controller/driver/open.ts';

import { RateBook } from '../../controller/driver/rates.ts';
import { FencedError } from '../../controller/store/log.ts';
import type { Store } from '../../controller/store/store.ts';
import type { Command } from '../../core/run/entry.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Ledger } from '../../core/run/spending.ts';
import { summarize } from '../../core/run/summary.ts';
import { launcherOf } from './pods.ts';
import { faultyStore } from './store.ts';
import type { World } from './world.ts';

export interface Controller {
  closing: AbortController;
  /** Once it has opened the run. */
  driver?: Driver;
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
      if (this.#leader === controller && !referee.broken) this.elect();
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
    for (const { driver } of this.#world.controllers) driver?.hold(cause);
  }

  command(action: Command['action'], fields: Partial<Command> = {}) {
    const command = { id: `command-${this.commands.length}`, action, ...fields };
    this.commands.push(command);
    for (const { driver } of this.#world.controllers) driver?.command(command).catch(() => {});
  }

  #bookFor(controller: Controller) {
    const { book, unread, name } = this.#world;
    return Object.assign(new RateBook(), {
      open: (run: string, ledger: Ledger) => this.#leader === controller && book.open(run, ledger),
      close: book.close.bind(book),
      doubt: book.doubt.bind(book),
      callsBeside: (own: Ledger, key: string, now: number) =>
        [...unread].some((run) => run !== name) ? undefined : book.callsBeside(own, key, now),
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
      rates: { book: this.#bookFor(controller), run: world.name },
      observer: {
        committed: (run) => referee.observed.set(length, summarize(run)),
        refused: (refusal) => referee.note(`refused:${refusal}`),
      },
      async expand() {
        await clock.wait(random.between(0, 500));
        if (random.chance(scenario.rates.storeFails)) throw new Error('the catalog is unavailable');
        return { steps: scenario.planned, warnings: [] };
      },
      onFault() {},
    });
    if (driver.isEmpty) await driver.begin(scenario.first);
    controller.driver = driver;
    if (this.#leader === controller) world.unread.delete(world.name);
    driver.hold(this.#hold);
    await Promise.all(this.commands.map((command) => driver.command(command)));
  }
}

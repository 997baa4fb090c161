import { Writable } from 'node:stream';
import pLimit from 'p-limit';
import { sleep, systemClock } from '../../../core/clock.ts';
import { messageOf } from '../../../core/input/problem.ts';
import { carryToEnd } from '../../runs/carry.ts';
import { orderToGoOn } from '../../runs/local-order.ts';
import type { LocalRun } from '../../runs/local.ts';
import type { MachineOptions } from '../../runs/machine.ts';
import type { Order } from '../../runs/runs.ts';
import type { Terminal } from '../../terminal.ts';
import { plain } from '../../text.ts';

/**
 * Gives orders to local runs, and carries on those that no other process does, as `skillwave approve --local` would.
 * When the server stops, a run that it has at work is cancelled, which a retry undoes.
 */
export class Carrier {
  /** By the run's name, until its next order. */
  readonly faults = new Map<string, string>();
  readonly #options: MachineOptions;
  readonly #terminal: Terminal;
  readonly #carrying = new Map<string, Promise<void>>();
  /** Two orders at once must not both find a run without a carrier. */
  readonly #inTurn = pLimit(1);

  constructor(options: MachineOptions, terminal: Terminal) {
    this.#options = options;
    this.#terminal = terminal;
  }

  give(local: LocalRun, order: Order): Promise<string | undefined> {
    const { signal } = this.#terminal;
    if (order.action === 'Cancel' || order.action === 'Suspend' || order.action === 'Feedback')
      return local.send(order, signal).then(({ refusal }) => refusal);
    return this.#inTurn(async () => {
      const { refusal, carrier } = await orderToGoOn(local, order, this.#options, signal);
      if (refusal !== undefined) return refusal;
      this.faults.delete(local.name);
      if (carrier === undefined) await this.#takeOn(local);
      return undefined;
    });
  }

  settled(): Promise<unknown> {
    return Promise.all(this.#carrying.values());
  }

  async #takeOn(local: LocalRun): Promise<void> {
    const { name } = local;
    // An earlier turn has the same process id, so it must first have seen that the run is no longer its own.
    await this.#carrying.get(name);
    const carrying = this.#carry(local).finally(() => this.#carrying.delete(name));
    this.#carrying.set(name, carrying);
    while (this.#carrying.has(name) && !(await local.isOwnedHere())) await sleep(systemClock, 20, NEVER);
  }

  async #carry(local: LocalRun): Promise<void> {
    const { stderr, signal } = this.#terminal;
    const nowhere = new Writable({ write: (_chunk, _encoding, done) => done() });
    const quiet = { ...this.#terminal, stdout: nowhere, stderr: nowhere, keyboard: undefined };
    stderr.write(`Carrying ${local.name} on.\n`);
    try {
      await carryToEnd(local, this.#options, quiet);
      if (signal.aborted) stderr.write(`Stopped ${local.name}. Go on with: skillwave retry ${local.name} --local\n`);
    } catch (error) {
      this.faults.set(local.name, messageOf(error));
      stderr.write(`${local.name}: ${plain(messageOf(error))}\n`);
    }
  }
}

const NEVER = new AbortController().signal;

import type { Run } from '../../core/run/run.ts';
import { waitsForPerson } from '../../core/run/summary.ts';
import type { Order } from '../runs/runs.ts';
import { oneLine } from '../text.ts';
import { PersonLeft } from './prompt.ts';
import type { Prompter } from './prompt.ts';
import { questionsOf } from './questions.ts';
import type { Question } from './questions.ts';

export interface AskerOptions {
  prompter: Prompter;
  /** Resolves with why the order was refused, if it was. */
  give: (order: Order) => Promise<string | undefined>;
  /** Told when a question is over, however it ended. */
  done: (fault?: unknown) => void;
}

/** Puts a run's questions to the person at the terminal, one at a time. */
export class Asker {
  readonly #options: AskerOptions;
  readonly #putOff = new WeakSet<object>();
  #open?: { key: object; withdrawal: AbortController; over: Promise<void> };
  #left = false;
  #othersWork = false;

  constructor(options: AskerOptions) {
    this.#options = options;
  }

  get isAsking(): boolean {
    return this.#open !== undefined;
  }

  /** Asks what the run wants next, and withdraws a question that was settled elsewhere. */
  notice(run: Run): void {
    this.#othersWork = !waitsForPerson(run);
    if (this.#left) return;
    for (const question of questionsOf(run)) {
      if (this.#open?.key === question.key) return;
      if (this.#open || this.#putOff.has(question.key)) continue;
      const withdrawal = new AbortController();
      this.#open = { key: question.key, withdrawal, over: this.#ask(question, withdrawal.signal) };
      return;
    }
    this.#open?.withdrawal.abort();
  }

  /** Resolves once the terminal is as it was. */
  async close(): Promise<void> {
    this.#left = true;
    this.#open?.withdrawal.abort();
    await this.#open?.over;
  }

  async #ask(question: Question, signal: AbortSignal): Promise<void> {
    const { prompter, done } = this.#options;
    let fault: unknown;
    try {
      await prompter.dropTypedAhead(signal);
      if (!signal.aborted) await this.#converse(question, signal);
    } catch (error) {
      if (error instanceof PersonLeft) {
        this.#left = true;
        if (this.#othersWork)
          prompter.say('The question stays open, and other steps go on. Ctrl-C now cancels the run.\n');
      } else if (!signal.aborted) fault = error;
      else if (!this.#left) prompter.say('That question no longer stands.\n');
    }
    this.#open = undefined;
    done(fault);
  }

  async #converse(question: Question, signal: AbortSignal): Promise<void> {
    const { prompter, give } = this.#options;
    prompter.say(question.text);
    for (;;) {
      const order = await question.hear({
        say: (text) => prompter.say(text),
        read: (label) => prompter.read(label, signal),
      });
      if (!order) return void this.#putOff.add(question.key);
      const refusal = await give(order);
      if (refusal === undefined) return;
      prompter.say(`That was refused: ${oneLine(refusal)}.\n`);
    }
  }
}

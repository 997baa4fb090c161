import type { Checkpoint, Gauge, Message, Prompt, Usage } from '../../core/run/transcript.ts';
import { checkpointInPassing, type Attempt } from '../attempt.ts';
import { filesIn } from '../workspace/patch-text.ts';
import type { Conversation } from './conversation.ts';

export type Addition = Partial<Omit<Checkpoint, 'thread'>>;

const NO_PROMPT: Prompt = { system: '', user: '', loaded: [] };

/**
 * One conversation of a step: its own, or one on the side. Its state is the fold of its checkpoints, whichever attempt
 * made them, so going on after a crash is no special case.
 */
export class Thread implements Conversation {
  readonly name?: string;
  prompt = NO_PROMPT;
  /** The context: what the next request has after the prompt. */
  messages: readonly Message[] = [];
  history: readonly Message[] = [];
  gauge: Gauge = { scale: 1 };
  /** Whether the model has had no turn in this context yet. */
  isFresh = true;
  /** Each mark, with the length of the history when it was last set. */
  readonly marks = new Map<string, number>();
  /** What its turns have changed. */
  readonly files = new Set<string>();
  readonly #attempt: Attempt;
  #staged: Checkpoint = { messages: [] };
  #usage?: Usage;

  constructor(attempt: Attempt, name?: string) {
    this.#attempt = attempt;
    this.name = name;
    for (const checkpoint of attempt.assignment.checkpoints) if (checkpoint.thread === name) this.#fold(checkpoint);
  }

  get hasBegun(): boolean {
    return this.prompt !== NO_PROMPT;
  }

  /** Takes effect now, and is written with the next commit. A prompt or a reset must come before any staged message. */
  stage(addition: Addition, usage?: Usage): void {
    this.#fold(addition);
    const { messages = [], marks = [], ...rest } = addition;
    const allMarks = [...(this.#staged.marks ?? []), ...marks];
    this.#staged = { ...this.#staged, ...rest, messages: [...this.#staged.messages, ...messages] };
    if (allMarks.length > 0) this.#staged.marks = allMarks;
    this.#usage = usage ?? this.#usage;
  }

  commit(addition: Addition = {}, usage?: Usage): Promise<void> {
    this.stage(addition, usage);
    return this.#attempt.checkpoint(...this.#take());
  }

  commitInPassing(addition: Addition = {}, usage?: Usage): void {
    this.stage(addition, usage);
    checkpointInPassing(this.#attempt, ...this.#take());
  }

  /** For an attempt that ends in the middle of a turn. That is nothing to go on from, but its model call was paid for. */
  abandon(): void {
    const [{ thread }, usage] = this.#take();
    if (usage) checkpointInPassing(this.#attempt, { thread, messages: [] }, usage);
  }

  #take(): [Checkpoint, Usage | undefined] {
    const taken: [Checkpoint, Usage | undefined] = [{ ...this.#staged, thread: this.name }, this.#usage];
    [this.#staged, this.#usage] = [{ messages: [] }, undefined];
    return taken;
  }

  #fold({ prompt, reset, messages = [], marks = [], gauge, changes }: Addition): void {
    const said = messages.filter(({ role }) => role !== 'log');
    if (prompt) this.prompt = prompt;
    if (prompt && !reset) [this.messages, this.history] = [[], []];
    this.history = joined(this.history, said);
    if (reset) this.messages = [...said, ...this.messages.slice(this.messages.length - reset.keeps)];
    else this.messages = joined(this.messages, said);
    if (reset) this.isFresh = true;
    else if (said.some(({ role }) => role === 'assistant')) this.isFresh = false;
    for (const mark of marks) this.marks.set(mark, this.history.length);
    for (const file of filesIn(changes ?? '')) this.files.add(file);
    this.gauge = gauge ?? this.gauge;
  }
}

/** A turn's results are one message, however many checkpoints they came in. */
function joined(earlier: readonly Message[], added: readonly Message[]): Message[] {
  const all = [...earlier];
  for (const message of added) {
    const last = all.at(-1);
    if (last?.role === 'tool' && message.role === 'tool') {
      all[all.length - 1] = { role: 'tool', results: [...last.results, ...message.results] };
    } else all.push(message);
  }
  return all;
}

import { listPatchFiles } from '../../core/git/patch-text.ts';
import type {
  Checkpoint,
  MessagePart,
  ModelUsage,
  Prompt,
  TokenEstimate,
  ToolCall,
  TranscriptMessage,
} from '../../core/run/transcript.ts';
import { checkpointInBackground, type Attempt } from '../attempt/attempt.ts';

export type ThreadUpdate = Partial<Omit<Checkpoint, 'thread'>>;

const NO_PROMPT: Prompt = { system: '', user: '', loaded: [] };

/**
 * One conversation of a step: its own, or one on the side. Its state is the fold of its checkpoints, whichever attempt
 * made them, so going on after a crash is no special case.
 */
export class Thread implements Conversation {
  readonly name?: string;
  prompt = NO_PROMPT;
  /** The context: what the next request has after the prompt. */
  messages: readonly TranscriptMessage[] = [];
  history: readonly TranscriptMessage[] = [];
  gauge: TokenEstimate = { scale: 1 };
  /** Whether the model has had no turn in this context yet. */
  isFresh = true;
  /** Each mark, with the length of the history when it was last set. */
  readonly marks = new Map<string, number>();
  /** What its turns have changed. */
  readonly files = new Set<string>();
  readonly #attempt: Attempt;
  #staged: Checkpoint = { messages: [] };
  #usage?: ModelUsage;

  constructor(attempt: Attempt, name?: string) {
    this.#attempt = attempt;
    this.name = name;
    for (const checkpoint of attempt.assignment.checkpoints) if (checkpoint.thread === name) this.#apply(checkpoint);
  }

  get hasStarted(): boolean {
    return this.prompt !== NO_PROMPT;
  }

  /** Takes effect now, and is written with the next commit. A prompt or a reset must come before any staged message. */
  stage(update: ThreadUpdate, usage?: ModelUsage): void {
    this.#apply(update);
    const { messages = [], marks = [], ...rest } = update;
    const allMarks = [...(this.#staged.marks ?? []), ...marks];
    this.#staged = { ...this.#staged, ...rest, messages: [...this.#staged.messages, ...messages] };
    if (allMarks.length > 0) this.#staged.marks = allMarks;
    this.#usage = usage ?? this.#usage;
  }

  commit(update: ThreadUpdate = {}, usage?: ModelUsage): Promise<void> {
    this.stage(update, usage);
    return this.#attempt.checkpoint(...this.#takeStaged());
  }

  commitInBackground(update: ThreadUpdate = {}, usage?: ModelUsage): void {
    this.stage(update, usage);
    checkpointInBackground(this.#attempt, ...this.#takeStaged());
  }

  /** For an attempt that ends in the middle of a turn. That is nothing to go on from, but its model call was paid for. */
  abandon(): void {
    const [{ thread }, usage] = this.#takeStaged();
    if (usage) checkpointInBackground(this.#attempt, { thread, messages: [] }, usage);
  }

  #takeStaged(): [Checkpoint, ModelUsage | undefined] {
    const taken: [Checkpoint, ModelUsage | undefined] = [{ ...this.#staged, thread: this.name }, this.#usage];
    [this.#staged, this.#usage] = [{ messages: [] }, undefined];
    return taken;
  }

  #apply({ prompt, reset, messages = [], marks = [], gauge, changes }: ThreadUpdate): void {
    const added = messages.filter(({ role }) => role !== 'log');
    if (prompt) this.prompt = prompt;
    if (prompt && !reset) [this.messages, this.history] = [[], []];
    this.history = appendMessages(this.history, added);
    if (reset) this.messages = [...added, ...this.messages.slice(this.messages.length - reset.keeps)];
    else this.messages = appendMessages(this.messages, added);
    if (reset) this.isFresh = true;
    else if (added.some(({ role }) => role === 'assistant')) this.isFresh = false;
    for (const mark of marks) this.marks.set(mark, this.history.length);
    for (const file of listPatchFiles(changes ?? '')) this.files.add(file);
    this.gauge = gauge ?? this.gauge;
  }
}

/** A turn's results are one message, however many checkpoints they came in. */
function appendMessages(
  earlier: readonly TranscriptMessage[],
  added: readonly TranscriptMessage[],
): TranscriptMessage[] {
  const all = [...earlier];
  for (const message of added) {
    const last = all.at(-1);
    if (last?.role === 'tool' && message.role === 'tool') {
      all[all.length - 1] = { role: 'tool', results: [...last.results, ...message.results] };
    } else all.push(message);
  }
  return all;
}

/** A step's prompt, and all that has been said since. */
export interface Conversation {
  prompt: Prompt;
  messages: readonly TranscriptMessage[];
  /** With what hand-offs have taken out of `messages`. */
  history?: readonly TranscriptMessage[];
}

/** Where earlier attempts got to. Undefined where none committed a prompt. */
export function restoreConversation(checkpoints: readonly Checkpoint[]): Conversation | undefined {
  const start = checkpoints.findLastIndex(({ prompt, thread }) => prompt !== undefined && thread === undefined);
  const prompt = checkpoints[start]?.prompt;
  return prompt && { prompt, messages: getMainThreadMessages(checkpoints.slice(start)) };
}

/** The messages to and from the step's own agent, without what commands printed. */
export function getMainThreadMessages(checkpoints: readonly Checkpoint[]): TranscriptMessage[] {
  return checkpoints
    .flatMap(({ messages, thread }) => (thread === undefined ? messages : []))
    .filter(({ role }) => role !== 'log');
}

export function getToolCalls(parts: readonly MessagePart[]): ToolCall[] {
  return parts.filter((part) => part.type === 'call');
}

/** The turns that count towards `maxTurns`. An answer that a check sent back does not: retries bound those. */
export function countTurns(messages: readonly TranscriptMessage[]): number {
  return messages.filter((message) => message.role === 'assistant' && getToolCalls(message.parts).length > 0).length;
}

/** The reply that ended the conversation, if it has ended. */
export function findFinalReply(messages: readonly TranscriptMessage[]): MessagePart[] | undefined {
  const last = messages.at(-1);
  return last?.role === 'assistant' && getToolCalls(last.parts).length === 0 ? last.parts : undefined;
}

/** A turn's results are in the order of its calls. Ids would not do, as some servers repeat them. */
export function findSucceededCalls(messages: readonly TranscriptMessage[]): ToolCall[] {
  return messages.flatMap((message, position) => {
    const next = messages[position + 1];
    if (message.role !== 'assistant' || next?.role !== 'tool') return [];
    return getToolCalls(message.parts).filter((_, at) => next.results[at]?.isError === false);
  });
}

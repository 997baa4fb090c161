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

/** A step's prompt and the messages that followed it. */
export interface Conversation {
  prompt: Prompt;
  messages: Messages;
  /** All messages, including those that hand-offs removed from `messages`. */
  history?: Messages;
}

type Messages = readonly TranscriptMessage[];
type ThreadUpdate = Partial<Omit<Checkpoint, 'thread'>>;

const NO_PROMPT: Prompt = { system: '', user: '', loaded: [] };

/**
 * One conversation in a step: the main one, or a named one for a subagent, a reviewer or a hand-off. Its state is
 * rebuilt by replaying the checkpoints of all attempts, so resuming after a crash needs no special handling.
 */
export class Thread implements Conversation {
  readonly attempt: Attempt;
  readonly name?: string;
  prompt = NO_PROMPT;
  /** The current context: the messages that follow the prompt in the next request. */
  messages: Messages = [];
  history: Messages = [];
  /** Calibrates token estimates against the server's counts. Checkpoints store it under this name. */
  gauge: TokenEstimate = { scale: 1 };
  /** True until the model has taken a turn in this context. */
  isFresh = true;
  /** Each mark, with the length of the history when it was last set. */
  readonly marks = new Map<string, number>();
  /** The files that this thread's turns have changed. */
  readonly files = new Set<string>();
  #staged: Checkpoint = { messages: [] };
  #usage?: ModelUsage;

  constructor(attempt: Attempt, name?: string) {
    this.attempt = attempt;
    this.name = name;
    for (const checkpoint of attempt.assignment.checkpoints) if (checkpoint.thread === name) this.#apply(checkpoint);
  }

  get hasStarted(): boolean {
    return this.prompt !== NO_PROMPT;
  }

  /** Applies an update now, and writes it with the next commit. Stage a prompt or a reset before any message. */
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
    return this.attempt.checkpoint(...this.#takeStaged());
  }

  commitInBackground(update: ThreadUpdate = {}, usage?: ModelUsage): void {
    this.stage(update, usage);
    checkpointInBackground(this.attempt, ...this.#takeStaged());
  }

  /** Discards a partial turn, which can't be resumed, but still reports the usage of its model call. */
  abandon(): void {
    const [{ thread }, usage] = this.#takeStaged();
    if (usage) checkpointInBackground(this.attempt, { thread, messages: [] }, usage);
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

/** Merges a turn's tool results into one message, even if they came in several checkpoints. */
function appendMessages(earlier: Messages, added: Messages): TranscriptMessage[] {
  const all = [...earlier];
  for (const message of added) {
    const last = all.at(-1);
    if (last?.role === 'tool' && message.role === 'tool') {
      all[all.length - 1] = { role: 'tool', results: [...last.results, ...message.results] };
    } else all.push(message);
  }
  return all;
}

/** Restores the conversation of earlier attempts. Returns undefined if none of them committed a prompt. */
export function restoreConversation(checkpoints: readonly Checkpoint[]): Conversation | undefined {
  const start = checkpoints.findLastIndex(({ prompt, thread }) => prompt !== undefined && thread === undefined);
  const prompt = checkpoints[start]?.prompt;
  return prompt && { prompt, messages: getMainThreadMessages(checkpoints.slice(start)) };
}

/** The messages to and from the step's own agent, excluding command logs. */
export function getMainThreadMessages(checkpoints: readonly Checkpoint[]): TranscriptMessage[] {
  const main = checkpoints.filter(({ thread }) => thread === undefined);
  return main.flatMap(({ messages }) => messages).filter(({ role }) => role !== 'log');
}

export function getToolCalls(parts: readonly MessagePart[]): ToolCall[] {
  return parts.filter((part) => part.type === 'call');
}

/** Counts the turns that apply to `maxTurns`. Rejected answers don't count, because retries limit those. */
export function countTurns(messages: Messages): number {
  return messages.filter((message) => message.role === 'assistant' && getToolCalls(message.parts).length > 0).length;
}

/** The reply that ended the conversation, or undefined if it has not ended. */
export function findFinalReply(messages: Messages): MessagePart[] | undefined {
  const last = messages.at(-1);
  return last?.role === 'assistant' && getToolCalls(last.parts).length === 0 ? last.parts : undefined;
}

/** Matches results to calls by position, because some servers reuse call ids. */
export function findSucceededCalls(messages: Messages): ToolCall[] {
  return messages.flatMap((message, position) => {
    const next = messages[position + 1];
    if (message.role !== 'assistant' || next?.role !== 'tool') return [];
    return getToolCalls(message.parts).filter((_, at) => next.results[at]?.isError === false);
  });
}

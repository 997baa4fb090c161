import type { CommandRequest } from '../../client/runs/stored-run.ts';
import { sanitizeLine, sanitizeText } from '../../client/text.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { Budget } from '../../core/run/events.ts';
import type { Run, StepState } from '../../core/run/run.ts';
import { formatBudgetFlag } from '../../core/run/spending.ts';
import { isWaitingForUser } from '../../core/run/summary.ts';
import { parseBudget } from '../input/flags.ts';
import { PromptClosedError, type Prompter } from './prompter.ts';

const LATER = '/later';

interface Question {
  /** Identifies the question: the same object for as long as it stays open. */
  key: object;
  text: string;
  /** Resolves to undefined if the user postpones the question. */
  readReply(dialog: Dialog): Promise<CommandRequest | undefined>;
}

/** The terminal, for the duration of one question. */
interface Dialog {
  print(text: string): void;
  read(label: string): Promise<string>;
}

type Target = Pick<CommandRequest, 'step' | 'wait'>;

interface QuestionQueueOptions {
  prompter: Prompter;
  /** Resolves to the reason if the command was refused. */
  send: (request: CommandRequest) => Promise<string | undefined>;
  /** Called when a question ends, for any reason. */
  onDone: (error?: unknown) => void;
}

/** Asks a run's open questions at the terminal, one at a time. */
export class QuestionQueue {
  readonly #options: QuestionQueueOptions;
  readonly #postponed = new WeakSet<object>();
  #open?: { key: object; cancellation: AbortController; finished: Promise<void> };
  #closed = false;
  #othersRunning = false;

  constructor(options: QuestionQueueOptions) {
    this.#options = options;
  }

  get isAsking(): boolean {
    return this.#open !== undefined;
  }

  /** Asks the run's next question, and cancels one that was answered elsewhere. */
  update(run: Run): void {
    this.#othersRunning = !isWaitingForUser(run);
    if (this.#closed) return;
    for (const question of listQuestions(run)) {
      if (this.#open?.key === question.key) return;
      if (this.#open || this.#postponed.has(question.key)) continue;
      const cancellation = new AbortController();
      this.#open = { key: question.key, cancellation, finished: this.#ask(question, cancellation.signal) };
      return;
    }
    this.#open?.cancellation.abort();
  }

  /** Resolves once the terminal is restored. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#open?.cancellation.abort();
    await this.#open?.finished;
  }

  async #ask(question: Question, signal: AbortSignal): Promise<void> {
    const { prompter, onDone } = this.#options;
    let failure: unknown;
    try {
      await prompter.dropTypedAhead(signal);
      if (!signal.aborted) await this.#askUntilAccepted(question, signal);
    } catch (error) {
      if (error instanceof PromptClosedError) {
        this.#closed = true;
        if (this.#othersRunning)
          prompter.print('The question stays open, and other steps go on. Ctrl-C now cancels the run.\n');
      } else if (!signal.aborted) failure = error;
      else if (!this.#closed) prompter.print('That question is no longer open.\n');
    }
    this.#open = undefined;
    onDone(failure);
  }

  async #askUntilAccepted(question: Question, signal: AbortSignal): Promise<void> {
    const { prompter, send } = this.#options;
    prompter.print(question.text);
    for (;;) {
      const request = await question.readReply({
        print: (text) => prompter.print(text),
        read: (label) => prompter.read(label, signal),
      });
      if (!request) return void this.#postponed.add(question.key);
      const refusal = await send(request);
      if (refusal === undefined) return;
      prompter.print(`That was refused: ${sanitizeLine(refusal)}.\n`);
    }
  }
}

/** Lists the open questions, the budget first. A run that a user suspended, or that will fail, has none. */
function* listQuestions(run: Run): Generator<Question> {
  const { suspended } = run;
  if (run.finished || run.failed.size > 0) return;
  if (suspended?.reason)
    yield { key: suspended, text: `\nThe run is suspended: ${suspended.note}\n`, readReply: readRequirements };
  if (suspended) return;
  const [overBudget] = run.awaitingBudget;
  if (overBudget && run.budget) {
    const text = formatQuestion(overBudget, 'is out of budget');
    yield { key: run.budget, text, readReply: (dialog) => readBudget(dialog, overBudget.wait?.suggested) };
  }
  for (const state of run.awaitingInput) {
    const { wait: key } = state;
    const target = { step: state.step.spec.id, wait: key?.number };
    if (key?.reason === 'AwaitingAnswer') {
      yield { key, text: formatQuestion(state, 'asks'), readReply: (dialog) => readAnswer(dialog, target) };
    } else if (key) {
      const [heading, label] =
        key.reason === 'AwaitingApproval' ? ['needs approval', 'Approve?'] : ['has failed', 'Try again?'];
      yield { key, text: formatQuestion(state, heading), readReply: (dialog) => readApproval(dialog, target, label) };
    }
  }
}

/** Each line of the question is prefixed with a bar, so that it can't imitate Skillwave's own output. */
function formatQuestion({ step, wait }: StepState, heading: string): string {
  const text = sanitizeText(wait?.message ?? '').trim();
  return `\nStep "${step.spec.id}" ${heading}:\n│ ${text.replaceAll('\n', '\n│ ')}\n`;
}

const readNote = async (dialog: Dialog): Promise<string | undefined> =>
  (await dialog.read('Note (optional): ')) || undefined;

async function readApproval(dialog: Dialog, target: Target, label: string): Promise<CommandRequest | undefined> {
  for (;;) {
    const word = (await dialog.read(`${label} [y]es, [n]o or [l]ater: `)).toLowerCase();
    if (['l', 'later', LATER].includes(word)) return undefined;
    if (!['y', 'yes', 'n', 'no'].includes(word)) continue;
    return { action: word.startsWith('y') ? 'Approve' : 'Reject', ...target, note: await readNote(dialog) };
  }
}

async function readAnswer(dialog: Dialog, target: Target): Promise<CommandRequest | undefined> {
  for (;;) {
    const note = await dialog.read(`Answer, /reject or ${LATER}: `);
    if (note === LATER) return undefined;
    if (note === '/reject') return { action: 'Reject', ...target, note: await readNote(dialog) };
    if (note) return { action: 'Answer', ...target, note };
  }
}

async function readRequirements(dialog: Dialog): Promise<CommandRequest | undefined> {
  for (;;) {
    const note = await dialog.read(`Requirements, /resume without any, or ${LATER}: `);
    if (note === LATER) return undefined;
    if (note) return { action: 'Resume', note: note === '/resume' ? undefined : note };
  }
}

async function readBudget(dialog: Dialog, suggested: Budget | undefined): Promise<CommandRequest | undefined> {
  const example = suggested ? `, such as ${formatBudgetFlag(suggested)},` : '';
  for (;;) {
    const text = await dialog.read(`New total${example} or [l]ater: `);
    if (['l', 'later', LATER].includes(text.toLowerCase())) return undefined;
    try {
      if (text) return { action: 'Resume', budget: parseBudget([text]) };
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      dialog.print(`${sanitizeText(error.message.replace('--budget: ', ''))}\n`);
    }
  }
}

import { InputError } from '../../core/input/problem.ts';
import type { Budget } from '../../core/run/policy.ts';
import type { Run, StepState } from '../../core/run/run.ts';
import { printBudget } from '../../core/run/spending.ts';
import { parseBudget } from '../budget.ts';
import type { Order } from '../runs/runs.ts';
import { plain } from '../text.ts';

/** One person's side of one question. */
export interface Talk {
  say(text: string): void;
  read(label: string): Promise<string>;
}

export interface Question {
  /** The same object for as long as the same question stands. */
  key: object;
  text: string;
  /** Gives nothing where the person leaves it for later. */
  hear(talk: Talk): Promise<Order | undefined>;
}

type Target = Pick<Order, 'step' | 'wait'>;

const LATER = '/later';

/** What the run wants of a person now, the budget first. A run that a person has suspended, or that is bound to fail, wants nothing. */
export function* questionsOf(run: Run): Generator<Question> {
  const { suspended } = run;
  if (run.finished || run.failed.size > 0) return;
  if (suspended?.reason)
    yield { key: suspended, text: `\nThe run is suspended: ${suspended.note}\n`, hear: hearRequirements };
  if (suspended) return;
  const [unfunded] = run.unfunded;
  if (unfunded && run.budget) {
    const text = worded(unfunded, 'is out of budget');
    yield { key: run.budget, text, hear: (talk) => hearBudget(talk, unfunded.wait?.suggested) };
  }
  for (const state of run.asking) {
    const { wait: key } = state;
    const target = { step: state.step.spec.id, wait: key?.number };
    if (key?.reason === 'AwaitingAnswer') {
      yield { key, text: worded(state, 'asks'), hear: (talk) => hearAnswer(talk, target) };
    } else if (key) {
      const [heading, label] =
        key.reason === 'AwaitingApproval' ? ['needs approval', 'Approve?'] : ['has failed', 'Try again?'];
      yield { key, text: worded(state, heading), hear: (talk) => hearVerdict(talk, target, label) };
    }
  }
}

/** A bar marks each line of the question, so that none of it can pass for Skillwave's own words. */
function worded({ step, wait }: StepState, heading: string): string {
  const lines = plain(wait?.message ?? '')
    .trim()
    .split('\n');
  return `\nStep "${step.spec.id}" ${heading}:\n${lines.map((line) => `│ ${line}\n`).join('')}`;
}

async function hearVerdict(talk: Talk, target: Target, label: string): Promise<Order | undefined> {
  for (;;) {
    const word = (await talk.read(`${label} [y]es, [n]o or [l]ater: `)).toLowerCase();
    if (['l', 'later', LATER].includes(word)) return undefined;
    if (!['y', 'yes', 'n', 'no'].includes(word)) continue;
    const note = (await talk.read('Note (optional): ')) || undefined;
    return { action: word.startsWith('y') ? 'Approve' : 'Reject', ...target, note };
  }
}

async function hearAnswer(talk: Talk, target: Target): Promise<Order | undefined> {
  for (;;) {
    const note = await talk.read(`Answer, /reject or ${LATER}: `);
    if (note === LATER) return undefined;
    if (note === '/reject')
      return { action: 'Reject', ...target, note: (await talk.read('Note (optional): ')) || undefined };
    if (note) return { action: 'Answer', ...target, note };
  }
}

async function hearRequirements(talk: Talk): Promise<Order | undefined> {
  for (;;) {
    const note = await talk.read(`Requirements, /resume without any, or ${LATER}: `);
    if (note === LATER) return undefined;
    if (note) return { action: 'Resume', note: note === '/resume' ? undefined : note };
  }
}

async function hearBudget(talk: Talk, larger: Budget | undefined): Promise<Order | undefined> {
  for (;;) {
    const text = await talk.read(`New total${larger ? `, such as ${printBudget(larger)},` : ''} or [l]ater: `);
    if (['l', 'later', LATER].includes(text.toLowerCase())) return undefined;
    try {
      if (text) return { action: 'Resume', budget: parseBudget([text]) };
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      talk.say(`${plain(error.message.replace('--budget: ', ''))}\n`);
    }
  }
}

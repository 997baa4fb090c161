import { countPoints, estimateTokens } from '../../../core/prompt/tokens.ts';
import type { StepState } from '../../../core/run/run.ts';
import { storedPrompt } from '../../runs/conversation.ts';
import { passagesOf } from '../../runs/passages.ts';
import type { Line, StepDetail, StepPrompt, Transcript } from '../api.ts';
import { notFound } from '../refusal.ts';
import type { LiveRun } from './live-run.ts';

const ENTRIES_A_PAGE = 100;

export function stateOf({ view }: LiveRun, id: string): StepState {
  try {
    return view.step(id);
  } catch (error) {
    return notFound(error);
  }
}

export function detailOf(run: LiveRun, id: string): StepDetail {
  const { step, item, live } = stateOf(run, id);
  const attempts = run.history.attemptsOf(id, live?.number, run.view.stoppedAt);
  return { spec: step.spec, work: step.work, item: item?.value, attempts };
}

export async function transcriptOf(run: LiveRun, id: string, from: number): Promise<Transcript> {
  stateOf(run, id);
  const all = run.history.of(id);
  const page = all.slice(from, from + ENTRIES_A_PAGE);
  const lines: Line[] = [];
  for (const { at, entry } of page) {
    const attempt = ('attempt' in entry && entry.attempt) || undefined;
    lines.push(...(await passagesOf(entry, run.view)).map((passage) => ({ at, attempt, ...passage })));
  }
  return { lines, next: from + page.length, more: from + page.length < all.length };
}

export async function promptOf(run: LiveRun, id: string): Promise<StepPrompt> {
  const { prompt, remnant } = (await storedPrompt(run, stateOf(run, id), 'latest')) ?? {};
  if (!prompt) return { loaded: remnant?.loaded ?? [], expired: remnant !== undefined };
  const { system, user, complexity, loaded } = prompt;
  const size = { chars: countPoints(system + user), tokens: estimateTokens(system + user) };
  return { prompt: { system, user, complexity, ...size }, loaded, expired: false };
}

import type { Commit, RunEvent } from '../../core/run/events.ts';
import type { TimedCall } from '../../core/run/report.ts';
import type { Checkpoint } from '../../core/run/transcript.ts';
import { failed, launched, started, step, succeeded } from '../support/run.ts';

export const ref = { namespace: 'team', name: 'review-1', uid: '7c1f0a52-0000-4000-8000-00000000abcd' };

const usage = { model: 'small', inputTokens: 100, outputTokens: 10, usd: 0.25 };
const chat = (startedAt: number, error?: string): TimedCall => ({
  kind: 'model',
  name: 'small',
  provider: 'openai',
  startedAt,
  ms: 1.5,
  error,
});
const checkpoint = (content: Checkpoint, fields: object = {}): RunEvent => ({
  kind: 'Checkpointed',
  step: 'a',
  attempt: 1,
  sequence: 1,
  payload: { text: JSON.stringify(content) },
  warnings: [],
  ...fields,
});

export const finished = (phase: 'Succeeded' | 'Failed' | 'Cancelled'): RunEvent => ({
  kind: 'Finished',
  phase,
  cause: { reason: phase, message: 'PRIVATE ending' },
});

export const toCommits = (...all: RunEvent[][]): Commit[] => all.map((entries, n) => ({ at: n * 10, events: entries }));

/** Step `a` calls a tool, and `b` fails once. Every text holds the word PRIVATE. */
export const log = toCommits(
  [started([step('a'), step('b', { dependsOn: ['a'] })], 20, { template: 'review' }), launched('a', 1)],
  [checkpoint({ prompt: { system: 'PRIVATE role', user: 'PRIVATE task', loaded: [] }, messages: [] })],
  [
    checkpoint(
      {
        messages: [
          { role: 'assistant', parts: [{ type: 'call', id: 'c1', name: 'read', input: { path: 'PRIVATE' } }] },
        ],
      },
      { usage, calls: [chat(11, 'RateLimited'), chat(15)] },
    ),
  ],
  [
    checkpoint(
      { messages: [{ role: 'tool', results: [{ callId: 'c1', name: 'read', text: 'PRIVATE file', isError: false }] }] },
      { calls: [{ kind: 'tool', name: 'read', startedAt: 21, ms: 3 }] },
    ),
  ],
  [
    checkpoint(
      { messages: [{ role: 'assistant', parts: [{ type: 'text', text: 'PRIVATE verdict' }] }] },
      { usage, calls: [chat(31)] },
    ),
    succeeded('a', 'PRIVATE verdict'),
    launched('b', 2),
  ],
  [failed('b', { retryAt: 60, failure: { reason: 'Broken', message: 'PRIVATE quote', retryable: true } })],
  [{ kind: 'LeaderChanged' }, launched('b', 3, 2)],
  [succeeded('b'), finished('Succeeded')],
);

export const expectedOutline = [
  'invoke_workflow review',
  '  step a',
  '    invoke_agent echo',
  '      chat small',
  '      chat small',
  '      execute_tool read',
  '      chat small',
  '  step b',
  '    invoke_agent echo',
  '    invoke_agent echo',
];

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import type { UserReply } from '../../core/run/assignment.ts';
import type { FakeAttempt } from '../../tests/support/attempt.ts';
import { isHandOff } from '../../tests/support/context-window.ts';
import { catchFailure } from '../../tests/support/model.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { calling, stepInPod } from '../../tests/support/step.ts';
import { StepPause } from '../attempt/attempt.ts';
import { executeStep } from '../steps/execute.ts';

const ask = (question: string): [string, object] => ['ask', { question }];
const times = (text: string, part: string) => text.split(part).length - 1;

async function runUntilQuestion(attempt: FakeAttempt) {
  const pause = await executeStep(attempt).catch((error: unknown) => error);
  expect(pause).toBeInstanceOf(StepPause);
  expect(pause).toMatchObject({ reason: 'AwaitingAnswer' });
  return (pause as StepPause).message;
}

function withReplies(attempt: FakeAttempt, ...replies: UserReply[]) {
  attempt.assignment.replies = replies;
  return attempt;
}

const answer = (question: string, note: string): UserReply => ({
  to: 'AwaitingAnswer',
  question,
  note,
  by: 'approver',
});
const approval: UserReply = { to: 'AwaitingApproval', question: 'Go?', note: 'Keep it short.', by: 'approver' };

it('pairs each answer with its call, and runs every other call of the turn once, in order', async () => {
  const trace = join(scratch(), 'trace');
  const shell = (word: string): [string, object] => ['shell', { command: `echo ${word} | tee -a kept >> ${trace}` }];
  const { attemptOf, after, requests } = await stepInPod({
    tools: ['shell', 'ask'],
    workspace: { ancestors: [] },
    replies: [
      calling(shell('a'), ask('Colour?'), shell('b'), ask('Size?'), shell('c')),
      calling(ask('Colour?')),
      'Done.',
    ],
  });
  const replies = [approval];
  let attempt = withReplies(attemptOf(), ...replies);
  for (const [question, note] of [
    ['Colour?', 'Red.'],
    ['Size?', 'Large.'],
    ['Colour?', 'Still red.'],
  ] as const) {
    expect(await runUntilQuestion(attempt)).toBe(question);
    replies.push(answer(question, note));
    attempt = withReplies(after(attempt), ...replies);
  }
  expect((await executeStep(attempt)).changes).toContain('+a\n+b\n+c\n');
  expect(readFileSync(trace, 'utf8')).toBe('a\nb\nc\n');
  expect(requests).toHaveLength(3);
  const results = requests[2]!.body.messages.filter(({ role }) => role === 'tool');
  expect(
    results
      .map(({ tool_call_id: id, content }) => `${id as string} ${content as string}`)
      .filter((text) => !text.includes('[')),
  ).toEqual(['call_1_1 Red.', 'call_1_3 Large.', 'call_2_0 Still red.']);
  expect(results).toHaveLength(6);
  expect(['Keep it short.', 'Large.'].map((note) => times(requests[2]!.text, note))).toEqual([1, 1]);
});

it('asks again without calling the model if an attempt starts without the answer', async () => {
  const { attemptOf, after, requests } = await stepInPod({ tools: ['ask'], replies: [calling(ask('Colour?'))] });
  const first = attemptOf();
  await runUntilQuestion(first);
  expect(await runUntilQuestion(after(first))).toBe('Colour?');
  expect([requests.length, first.usages.length]).toEqual([1, 1]);
});

it('rejects a blank question, and masks secrets in a question', async () => {
  const { attemptOf, requests } = await stepInPod({
    tools: ['ask'],
    env: { DEPLOY_TOKEN: 'tok-0123456789' },
    replies: [calling(ask(' ')), calling(ask('Is tok-0123456789 right?'))],
  });
  expect(await runUntilQuestion(attemptOf())).toBe('Is [masked] right?');
  expect(requests[1]!.text).toContain('The fields of ask are: question.');
});

it('delivers a note to a running conversation once, and keeps it across a hand-off', async () => {
  let turn = 0;
  const { attemptOf, after, requests } = await stepInPod({
    work: { complexity: 'simple', acceptance: ['It works.'] },
    replies: (request) => {
      if (isHandOff(request)) return 'Criteria met: none';
      return ++turn === 2 || turn === 4 ? { status: 401 } : turn < 7 ? calling(['probe', { turn }]) : 'Done.';
    },
  });
  const decision: UserReply = { to: 'AwaitingDecision', question: 'It failed.', note: 'Use the mirror.' };
  const first = attemptOf();
  const second = withReplies(after(first, await catchFailure(executeStep(first))), decision);
  await executeStep(withReplies(after(second, await catchFailure(executeStep(second))), decision));
  const own = requests.filter((request) => !isHandOff(request));
  expect(own.map(({ text }) => times(text, 'Use the mirror.'))).toEqual([0, 0, 1, 1, 1, 1, 1]);
  expect(own.at(-1)!.text).toContain('## Hand-off');
});

import { expect, it } from 'vitest';
import type { SeenRequest } from '../../tests/support/model-server.ts';
import { catchFailure } from '../../tests/support/model.ts';
import { afterEachCheckpoint, calling, getToolResults, stepInPod } from '../../tests/support/step.ts';
import { executeStep } from '../steps/execute.ts';

const team = { others: [{ id: 'expert', role: 'Domain expert' }, { id: 'stranger' }], delegates: ['expert'] };
const delegate = (task: string, agent?: string): [string, object] => ['delegate', { task, agent }];
const isSubagent = ({ prompt }: SeenRequest) => prompt.includes('## Your report');
const listTools = ({ body }: SeenRequest) =>
  (body.tools as { function: { name: string } }[]).map((tool) => tool.function.name);

const building = () =>
  stepInPod({
    ...team,
    tools: ['edit', 'ask', 'delegate'],
    workspace: { ancestors: [] },
    replies: (request) => {
      if (!isSubagent(request))
        return request.turn === 1 ? calling(delegate('Write a.', 'expert'), delegate('Write b.')) : 'Both done.';
      const path = /Write (\w)/.exec(request.prompt)![1];
      return request.turn === 1
        ? calling(['edit', { action: 'create', path, content: 'DETAIL\n' }])
        : `**Status:** done\nWrote ${path}.`;
    },
  });

it("gives a subagent a fresh context and the step's tools, and returns only its report", async () => {
  const { attemptOf, requests } = await building();
  const attempt = attemptOf();
  expect((await executeStep(attempt)).changes?.match(/\+DETAIL/g)).toHaveLength(2);
  expect(requests.map(({ model }) => model.replace('gpt-4o-mini', 'own'))).toEqual([
    'own',
    'expert',
    'expert',
    'own',
    'own',
    'own',
  ]);
  expect([listTools(requests[0]!), listTools(requests[1]!)]).toEqual([['edit', 'ask', 'delegate'], ['edit']]);
  expect(requests[1]!.system).toBe('Your role: Domain expert');
  expect(requests[1]!.text).not.toContain('Say hello.');
  expect(JSON.stringify(requests[5]!.body.messages)).not.toContain('DETAIL');
  expect(requests[5]!.body.messages.slice(-2).map(({ content }) => JSON.parse(content as string))).toEqual([
    { agent: 'expert', status: 'done', summary: 'Wrote a.', changedFiles: ['a'] },
    { agent: 'writer', status: 'done', summary: 'Wrote b.', changedFiles: ['b'] },
  ]);
  expect([attempt.usages.length, attempt.vitals.changedFiles]).toEqual([6, 2]);
});

it('repeats no finished call and loses no file after a crash at any checkpoint', async () => {
  const step = await building();
  const whole = step.attemptOf();
  const result = await executeStep(whole);
  const sent = step.requests.splice(0).map(({ text }) => text);
  for (const { start, callsMade } of afterEachCheckpoint(step, whole)) {
    expect(await executeStep(start())).toEqual(result);
    expect(step.requests.splice(0).map(({ text }) => text)).toEqual(sent.slice(callsMade));
  }
}, 120_000);

it('accepts a role in place of an id, and rejects an agent that the step does not list', async () => {
  const { attemptOf, requests } = await stepInPod({
    ...team,
    tools: ['delegate'],
    replies: [calling(delegate('Think.', 'stranger'), delegate('Think.', 'domain expert')), 'Forty-two.', 'Done.'],
  });
  const attempt = attemptOf();
  await executeStep(attempt);
  expect(getToolResults(attempt)).toEqual([
    'There is no agent "stranger" to delegate to. The agents are: expert, writer.',
    '{"agent":"expert","status":"answered","summary":"Forty-two.","changedFiles":[]}',
  ]);
  expect(requests.map(({ model }) => model)).not.toContain('stranger');
});

it('truncates a long report, and lets the agent read the rest on demand', async () => {
  const { attemptOf } = await stepInPod({
    tools: ['delegate'],
    replies: [
      calling(delegate('Think.')),
      `${'a'.repeat(9000)}MIDDLE${'z'.repeat(9000)}`,
      calling(['read_result', { id: 'r1-1' }]),
      'Done.',
    ],
  });
  const attempt = attemptOf();
  await executeStep(attempt);
  expect(getToolResults(attempt).map((text) => [text.length < 6500, text.includes('MIDDLE')])).toEqual([
    [true, false],
    [false, true],
  ]);
});

it("counts a subagent's turns towards the step's maxTurns", async () => {
  const { attemptOf, after, requests } = await stepInPod({
    tools: ['delegate'],
    work: { maxTurns: 4 },
    replies: (request) => calling(isSubagent(request) ? ['probe', { turn: request.turn }] : delegate('Dig.')),
  });
  const first = attemptOf();
  expect((await catchFailure(executeStep(first))).reason).toBe('MaxTurnsExceeded');
  expect((await catchFailure(executeStep(after(first)))).reason).toBe('MaxTurnsExceeded');
  expect(requests).toHaveLength(4);
});

it('stops a subagent that loops, and lets the agent continue', async () => {
  const { attemptOf, requests } = await stepInPod({
    tools: ['delegate'],
    replies: (request) =>
      isSubagent(request) ? calling(['probe', {}]) : request.turn === 1 ? calling(delegate('Dig.')) : 'Gave up.',
  });
  const attempt = attemptOf();
  expect((await executeStep(attempt)).output).toBe('Gave up.');
  expect(requests.at(-1)!.text).toMatch(/"status":"failed","summary":"The model made the same calls of probe/);
  expect([attempt.troubles[0]?.health, attempt.troubles.at(-1)]).toEqual(['Stalled', undefined]);
});

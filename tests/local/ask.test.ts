import { expect, it } from 'vitest';
import { setUpLocalCli, modelSpec } from '../support/local.ts';

it("waits for each of a turn's questions in turn, and spends neither a retry nor a model call on them", async () => {
  const calls = ['Colour?', 'Size?'].map((question) => ({ name: 'ask', input: { question } }));
  const user = await setUpLocalCli(({ turn, text }) => (turn === 1 ? { calls } : text));
  const steps = [{ id: 'order', description: 'Order.', tools: ['ask'], retries: 0 }];
  const asking = (question: string) => ({
    status: 3,
    steps: [{ health: 'Blocked', reason: 'AwaitingAnswer', message: expect.stringContaining(question) }],
  });
  const answer = (text: string) => user.json('answer', 'test', 'order', text, '--local');

  expect(await user.json('run', user.workflow({ ...modelSpec, steps }))).toMatchObject(asking('Colour?'));
  expect(await answer('Red.')).toMatchObject(asking('Size?'));
  expect(await answer('Large.')).toMatchObject({ status: 0, output: expect.stringMatching(/Red\.\nLarge\.$/) });
  expect(user.requests).toHaveLength(2);
});

import { expect, it } from 'vitest';
import { modelSpec, setUpLocalCli } from '../support/local.ts';
import { chatChunk } from '../support/model-events.ts';

it.each(['<think>I could say SHIP</think> HOLD', 'Okay.\n<think>I could say SHIP</think>\nHOLD'])(
  "decides a condition on a model's answer, and not on its reasoning: %j",
  async (reply) => {
    const user = await setUpLocalCli(() => reply);
    const steps = [
      { id: 'judge', description: 'Judge.' },
      { id: 'ship', dependsOn: ['judge'], when: 'steps.judge.output.contains("SHIP")', description: 'Ship.' },
    ];
    const run = await user.json('run', user.workflow({ ...modelSpec, steps }));
    expect(run.steps).toMatchObject([{ phase: 'Succeeded' }, { phase: 'Skipped' }]);
    expect((await user.run('logs', 'test', 'judge', '--local')).stdout).toContain('I could say SHIP');
  },
);

it("shows a refusal's text in the logs, and counts its tokens", async () => {
  const user = await setUpLocalCli(() => ({ text: 'I would rather not.', finish: 'filter' }));
  const run = await user.json('run', user.workflow({ ...modelSpec, steps: [{ id: 'work', description: 'Work.' }] }));
  expect(run).toMatchObject({ status: 1, usage: { outputTokens: 5 }, steps: [{ reason: 'ContentFiltered' }] });
  expect((await user.run('logs', 'test', 'work', '--local')).stdout).toContain('I would rather not.');
});

it('shows a reply with no finish_reason and no counts as a Concern of unknown cost', async () => {
  const user = await setUpLocalCli(() => ({ events: [chatChunk({ content: '{"price": 19.990}' }), '[DONE]'] }));
  const outputSchema = {
    type: 'object',
    properties: { price: { multipleOf: 0.01 }, id: { pattern: '^[A-Z]+\\-\\d$' } },
  };
  const agents = [{ ...modelSpec.agents[0], price: { input: 1, output: 2 } }];
  const steps = [{ id: 'work', description: 'Work.', outputSchema }];
  expect(await user.json('run', user.workflow({ ...modelSpec, agents, steps }))).toMatchObject({
    status: 0,
    output: '{"price": 19.990}',
    usage: { usd: null },
    steps: [{ health: 'Concern', reason: 'ReplyMayBeCut' }],
  });
});

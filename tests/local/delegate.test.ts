import { expect, it } from 'vitest';
import { listChildPids, setUpLocalCli, neverReply, modelSpec, longPoll } from '../support/local.ts';

const calling = (name: string, input: object) => ({ calls: [{ name, input }] });

it("repeats only the call in flight where a worker is killed in a subagent's turn", async () => {
  const user = await setUpLocalCli(({ prompt, turn, text }) => {
    if (prompt.startsWith('Lead.'))
      return turn === 1 ? calling('delegate', { task: 'Count.' }) : text.split('\n').at(-1)!;
    if (user.requests.length === 3) return neverReply();
    if (turn === 1) return calling('edit', { action: 'create', path: 'count', content: 'three' });
    return turn === 2 ? calling('read', { path: 'count' }) : `Status: done\nIt is ${text.split('\n').at(-1)}.`;
  });
  const steps = [{ id: 'lead', description: 'Lead.', tools: ['read', 'edit', 'delegate'] }];
  const running = user.start('run', user.workflow({ ...modelSpec, workspace: {}, steps }), '-o', 'json');
  await expect.poll(() => user.requests.length, longPoll).toBe(3);
  for (const worker of listChildPids(running.pid)) process.kill(worker, 'SIGKILL');

  const { output, usage } = JSON.parse((await running.ended).stdout);
  expect(JSON.parse(output)).toEqual({ agent: 'm', status: 'done', summary: 'It is three.', changedFiles: ['count'] });
  const order = user.requests.map(({ prompt, turn }) => `${prompt.slice(0, 4)} ${turn}`);
  expect(order).toEqual(['Lead 1', 'Coun 1', 'Coun 2', 'Coun 2', 'Coun 3', 'Lead 2']);
  expect(usage).toMatchObject({ inputTokens: 50, outputTokens: 25 });
});

it("blocks the run where a subagent reaches the run's budget", async () => {
  const user = await setUpLocalCli(({ prompt, turn }) => ({
    ...(prompt.startsWith('Lead.') ? calling('delegate', { task: 'Dig.' }) : calling('probe', { turn })),
    usage: { input: 300, output: 100 },
  }));
  const agents = [{ ...modelSpec.agents[0], maxOutputTokens: 100 }];
  const steps = [{ id: 'lead', description: 'Lead.', tools: ['delegate'] }];
  const run = await user.json('run', user.workflow({ ...modelSpec, agents, budget: { tokens: 5000 }, steps }));
  expect(run).toMatchObject({ status: 3, phase: 'Blocked' });
  expect(user.requests.length).toBeGreaterThan(2);
  expect(run.usage.inputTokens + run.usage.outputTokens).toBe(400 * user.requests.length);
  expect(400 * user.requests.length).toBeLessThanOrEqual(5000);
});

import { userInfo } from 'node:os';
import { expect, it } from 'vitest';
import { listChildPids, longPoll, modelSpec, setUpLocalCli, stillRunning } from '../support/local.ts';

const by = userInfo().username;
const gated = { ...modelSpec, steps: [{ id: 'ship', approval: 'Ship it?', description: 'Ship.' }] };

it('exits with 3 when a step waits for approval, and continues the run once it is approved', async () => {
  const { json, workflow, requests } = await setUpLocalCli(() => 'shipped');
  const steps = [{ health: 'Blocked', reason: 'AwaitingApproval', message: 'Ship it?' }];
  expect(await json('run', workflow(gated))).toMatchObject({ status: 3, phase: 'Blocked', steps });
  expect(await json('suspend', 'test', '--local')).toMatchObject({ status: 0, phase: 'Suspended' });
  expect(await json('resume', 'test', '--local')).toMatchObject({ status: 3, reason: 'AwaitingApproval' });
  expect(requests).toEqual([]);
  expect(await json('approve', 'test', 'ship', '--local')).toMatchObject({ status: 0, output: 'shipped' });
});

it('fails a rejected step, and reports who rejected it and why', async () => {
  const { run, json, workflow } = await setUpLocalCli();
  await run('run', workflow(gated));
  expect(await json('reject', 'test', 'ship', '--local', '--note', 'Not today')).toMatchObject({
    status: 1,
    steps: [{ reason: 'Rejected', message: `it was rejected by ${by}: Not today` }],
  });
});

it('ends get with a command that a shell can run, at each wait from the budget to the output', async () => {
  const question = "Isn't $(it) \u001B[2Jlate?";
  const { run, json, shell, workflow, requests } = await setUpLocalCli(({ turn }) =>
    turn === 1 ? { calls: [{ name: 'ask', input: { question } }] } : 'shipped',
  );
  const agents = [{ ...modelSpec.agents[0], price: { input: 1000, output: 2000 }, maxOutputTokens: 100 }];
  const steps = [{ ...gated.steps[0], tools: ['ask', 'shell'] }];
  await run('run', workflow({ ...gated, agents, steps, budget: { usd: 0.01 } }), '--allow-shell');
  const typed: [string, number | null][] = [];
  while (typed.length < 6 && typed.at(-1)?.[0] !== 'output') {
    const next = /\nNext: (.*)\n$/.exec((await run('get', 'test', '--local')).stdout)![1]!;
    typed.push([next.split(' ')[1]!, (await shell(next)).status]);
  }
  expect(typed.join(' ')).toBe('approve,3 resume,3 answer,0 output,0');
  expect(requests[1]!.text).toContain('YOUR ANSWER');

  const [get, logs, done] = await Promise.all([
    run('get', 'test', '--local'),
    run('logs', 'test', '--local'),
    json('get', 'test', '--local'),
  ]);
  expect(get.stdout).toMatch(/for \$0\.04\.\nBudget: +\$0\.04 of \$[^]*COST\n.*\$0\.04\n/);
  expect(get.stdout).toMatch(/ship was approved by .*\n.*resumed by .* with the budget usd=.*\n.*answered by .*: YOUR/);
  expect(logs.stdout.match(/· (question|decision|wait) \w+/g)?.join(' ')).toBe(
    '· question AwaitingApproval · decision Approve · wait BudgetSpent · decision Resume · question AwaitingAnswer · decision Answer',
  );
  expect(logs.stdout).toContain("\nIsn't $(it) late?\n");
  expect([done.usage.usd, done.decisions.map((each: { by: string }) => each.by)]).toEqual([0.04, [by, by, by]]);
});

it('passes commands to the process that is executing the run, which repeats no call in flight', async () => {
  let finish!: (text: string) => void;
  const slow = new Promise<string>((resolve) => (finish = resolve));
  const { start, run, json, workflow, requests } = await setUpLocalCli(({ prompt }) =>
    prompt.includes('SLOW') ? slow : 'ok',
  );
  const steps = [
    ...gated.steps,
    { id: 'slow', description: 'SLOW' },
    { id: 'last', dependsOn: ['slow'], description: 'End.' },
  ];
  const running = start('run', workflow({ ...modelSpec, steps }));
  await expect.poll(() => requests.length, longPoll).toBe(1);
  expect((await run('list', '--local')).stdout).toMatch(/Running \(AwaitingApproval\).*step "ship": Ship it\?/);
  expect((await run('approve', 'test', 'ship', '--local')).status).toBe(0);
  await expect.poll(() => running.printed.stderr, longPoll).toContain('ship succeeded');
  expect((await run('suspend', 'test', '--local', '--note', 'Lunch')).status).toBe(0);
  const workers = listChildPids(running.pid);
  finish('done');

  const paused = await running.ended;
  expect(paused).toMatchObject({ status: 3, stderr: expect.stringMatching(/Lunch\nNext: skillwave resume /) });
  expect([requests.length, workers.length > 0, stillRunning(workers)]).toEqual([2, true, []]);
  expect((await run('get', 'test', '--local', '--watch')).status).toBe(3);
  expect(await json('resume', 'test', '--local')).toMatchObject({ status: 0, phase: 'Succeeded' });
  expect(requests).toHaveLength(3);
});

it('refuses what would have no effect, with 2 and the reason, and logs none of it', async () => {
  const { run, json, workflow } = await setUpLocalCli();
  await run('run', workflow(gated));
  const cases: [string[], RegExp][] = [
    [['approve', 'test', 'shp'], /Did you mean "ship"\?\n/],
    [['answer', 'test', 'ship', 'yes'], /approve or reject it/],
    [['resume', 'test'], /not suspended/],
    [['resume', 'test', '--budget', '5'], /no budget in dollars/],
    [['resume', 'test', '--budget', ''], /single quotes/],
  ];
  expect(await Promise.all(cases.map(([args]) => run(...args, '--local')))).toEqual(
    cases.map(([, cause]) => ({ status: 2, stdout: '', stderr: expect.stringMatching(cause) })),
  );
  expect(await json('get', 'test', '--local')).toMatchObject({ waits: true, decisions: [] });
});

it('refuses to continue without the flags that a later step needs, and leaves the question open', async () => {
  const { run, file, workflow } = await setUpLocalCli();
  file('secrets/skillwave-env-x/KEY', 'value');
  const steps = [{ ...gated.steps[0], tools: ['shell'], secrets: ['skillwave-env-x'] }];
  const [shell, secrets] = ['--allow-shell', '--secrets=secrets'];
  await run('run', workflow({ ...gated, steps }), shell, secrets);
  const approve = (...flags: string[]) => run('approve', 'test', 'ship', '--local', ...flags);
  expect(await approve(shell)).toMatchObject({ status: 2, stderr: expect.stringContaining('Add --secrets DIR') });
  expect(await approve(secrets)).toMatchObject({ status: 2, stderr: expect.stringContaining('Add --allow-shell') });
  expect((await approve(shell, secrets)).status).toBe(0);
});

import { expect, it } from 'vitest';
import { listChildPids, setUpLocalCli, neverReply, modelSpec, longPoll, stillRunning } from '../support/local.ts';

const chain = {
  ...modelSpec,
  steps: [
    { id: 'first', description: 'Begin.' },
    { id: 'second', dependsOn: ['first'], description: 'Finish.' },
  ],
};

it('shows why a run failed, and retries only what failed', async () => {
  const replies = ['begun', { status: 401 }, 'finished'];
  const { run, json, workflow, requests } = await setUpLocalCli(() => replies.shift() ?? 'again');
  const failed = await json('run', workflow(chain));
  const { name } = failed;
  expect(failed).toMatchObject({ status: 1, phase: 'Failed', output: 'begun' });
  expect(failed.steps[1]).toMatchObject({ health: 'Failed', attempts: 1, message: expect.stringContaining('401') });

  const [table, logs, output, misspelt, cancel] = await Promise.all([
    run('get', name, '--local'),
    run('logs', name, '--local'),
    run('output', name, 'second', '--local'),
    run('logs', name, 'secnd', '--local'),
    run('cancel', name, '--local'),
  ]);
  expect(table.stdout).toMatch(/Phase: +Failed[^]*2 +second +Failed +Failed +1[^]*Next: skillwave retry/);
  expect(logs.stdout).toMatch(/first · user\n[^]*Begin\.[^]*first · assistant\nbegun\n[^]*second · failure .*\n.*401/);
  expect(logs.stdout).not.toContain('test-key');
  expect(output).toMatchObject({ status: 1, stdout: '' });
  expect(misspelt).toMatchObject({ status: 2, stderr: expect.stringContaining('Did you mean "second"?') });
  expect(cancel).toMatchObject({ status: 2, stderr: expect.stringContaining('already ended as Failed') });

  const retried = await json('retry', name, '--local');
  expect(retried).toMatchObject({ status: 0, name, output: 'finished', steps: [{ attempts: 1 }, { attempts: 2 }] });
  expect(requests).toHaveLength(3);

  const newer = await json('run', workflow({ steps: [{ id: 'only', agent: 'echo', description: 'Newer.' }] }));
  const [list, exact, newest, again] = await Promise.all([
    json('list', '--local'),
    run('output', name, '--local'),
    json('get', 'test', '--local'),
    run('retry', name, '--local'),
  ]);
  expect(list.runs).toMatchObject([newer.name, name].map((each) => ({ name: each, phase: 'Succeeded' })));
  expect([exact.stdout, newest]).toEqual(['finished', newer]);
  expect(again).toMatchObject({ status: 2, stderr: expect.stringContaining('nothing to retry') });
});

it('follows a live run, and cancels it from another command', async () => {
  let answer!: (text: string) => void;
  const first = new Promise<string>((resolve) => (answer = resolve));
  const { start, run, json, workflow, requests } = await setUpLocalCli(() =>
    requests.length === 1 ? first : neverReply(),
  );
  const running = start('run', workflow(chain), '-o', 'json');
  await expect.poll(() => requests.length, longPoll).toBe(1);

  const following = start('logs', 'test', '--local', '-f');
  await expect.poll(() => following.printed.stdout, longPoll).toContain('Begin.');
  answer('begun');
  await expect.poll(() => following.printed.stdout, longPoll).toMatch(/assistant\nbegun\n[^]*Finish\./);
  // The first step's worker may still be exiting.
  await expect.poll(() => listChildPids(running.pid), longPoll).toHaveLength(1);
  const workers = listChildPids(running.pid);
  expect(await run('retry', 'test', '--local')).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/is still executing/),
  });

  const cancelled = { phase: 'Cancelled', steps: [{ phase: 'Succeeded' }, { phase: 'Cancelled' }] };
  expect(await json('cancel', 'test', '--local')).toMatchObject({ status: 0, ...cancelled });
  const { status, stdout } = await running.ended;
  expect({ status, ...JSON.parse(stdout) }).toMatchObject({ status: 1, ...cancelled });
  expect((await following.ended).status).toBe(0);
  expect([workers.length, stillRunning(workers)]).toEqual([1, []]);
});

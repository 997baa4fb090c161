import { expect, it } from 'vitest';
import { childrenOf, laptop, never, onModel, patiently, stillRunning } from '../support/local.ts';

/** Runs a step, then one of eight turns, and resolves while the first call of turn 5 waits for its answer. */
async function inTurnFive() {
  const user = await laptop(({ prompt, turn }) => {
    if (!prompt.includes('Work.')) return 'begun';
    if (user.requests.length === 6) return never();
    return turn < 8 ? { calls: [{ name: 'read_skill', input: { id: 'pr_review' } }] } : 'finished';
  });
  const steps = [
    { id: 'first', description: 'Begin.' },
    { id: 'long', dependsOn: ['first'], skillsOnDemand: ['pr_review'], description: 'Work.' },
  ];
  const running = user.start('run', user.workflow({ ...onModel, steps }));
  await expect.poll(() => user.requests.length, patiently).toBe(6);
  const workers = childrenOf(running.pid);
  expect(workers).toHaveLength(1);

  function expectOnlyTurnFiveRepeated() {
    expect(user.requests.map(({ turn }) => turn)).toEqual([1, 1, 2, 3, 4, 5, 5, 6, 7, 8]);
    expect(user.requests[6]!.body.messages.slice(0, 10)).toEqual(user.requests[5]!.body.messages.slice(0, 10));
  }
  return { ...user, running, workers, expectOnlyTurnFiveRepeated };
}

it('goes on from turn 5 of 8 where the worker is killed in it', async () => {
  const { running, workers, expectOnlyTurnFiveRepeated } = await inTurnFive();
  process.kill(workers[0]!, 'SIGKILL');
  const { status, stdout, stderr } = await running.ended;
  expect([status, stdout]).toEqual([0, 'finished\n']);
  expect(stderr.match(/.*killed by SIGKILL.*/g)).toEqual([expect.stringContaining('long is tried again')]);
  expectOnlyTurnFiveRepeated();
});

it('leaves no worker where the command is killed, and retry repeats no finished call', async () => {
  const { running, workers, run, json, expectOnlyTurnFiveRepeated } = await inTurnFive();
  process.kill(running.pid, 'SIGKILL');
  await running.ended;
  await expect.poll(() => stillRunning(workers), patiently).toEqual([]);

  const [get, list, logs] = await Promise.all([
    json('get', 'test', '--local'),
    run('list', '--local'),
    run('logs', 'test', '--local', '--follow'),
  ]);
  expect(get).toMatchObject({ reason: 'Interrupted', message: expect.stringContaining('skillwave retry') });
  expect(list.stdout).toContain('Running (Interrupted)');
  expect(logs.stdout.match(/long · call read_skill/g)).toHaveLength(4);

  const usage = { inputTokens: 90, outputTokens: 45 };
  expect(await json('retry', 'test', '--local')).toMatchObject({ status: 0, output: 'finished', usage });
  expectOnlyTurnFiveRepeated();
});

it('cancels on Ctrl-C, and says how to go on', async () => {
  const { running, workers, run, expectOnlyTurnFiveRepeated } = await inTurnFive();
  process.kill(-running.pid, 'SIGINT');
  const { status, stdout, stderr } = await running.ended;
  expect([status, stdout, stillRunning(workers)]).toEqual([1, '', []]);

  const hint = /was cancelled\.\nGo on from where it stopped with: skillwave (.*)/.exec(stderr)![1]!;
  expect(await run(...hint.split(' '))).toMatchObject({ status: 0, stdout: 'finished\n' });
  expectOnlyTurnFiveRepeated();
});

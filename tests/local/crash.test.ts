import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import type { Dirent } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { listChildPids, setUpLocalCli, neverReply, modelSpec, longPoll, stillRunning } from '../support/local.ts';

const chain = [
  { id: 'first', description: 'Begin.' },
  { id: 'second', dependsOn: ['first'], description: 'Work.' },
];

/** Runs a step, then one of eight turns, and resolves while the first call of turn 5 waits for its answer. */
async function inTurnFive() {
  const user = await setUpLocalCli(({ prompt, turn }) => {
    if (!prompt.includes('Work.')) return 'begun';
    if (user.requests.length === 6) return neverReply();
    return turn < 8 ? { calls: [{ name: 'read_skill', input: { id: 'pr_review' } }] } : 'finished';
  });
  const steps = [
    { id: 'first', description: 'Begin.' },
    { id: 'long', dependsOn: ['first'], skillsOnDemand: ['pr_review'], description: 'Work.' },
  ];
  const running = user.start('run', user.workflow({ ...modelSpec, steps }));
  await expect.poll(() => user.requests.length, longPoll).toBe(6);
  // The first step's worker may still be exiting.
  await expect.poll(() => listChildPids(running.pid), longPoll).toHaveLength(1);
  const workers = listChildPids(running.pid);

  function expectOnlyTurnFiveRepeated() {
    expect(user.requests.map(({ turn }) => turn)).toEqual([1, 1, 2, 3, 4, 5, 5, 6, 7, 8]);
    expect(user.requests[6]!.body.messages.slice(0, 10)).toEqual(user.requests[5]!.body.messages.slice(0, 10));
  }
  return { ...user, running, workers, expectOnlyTurnFiveRepeated };
}

it('resumes at turn 5 of 8 when the worker is killed in that turn', async () => {
  const { running, workers, expectOnlyTurnFiveRepeated } = await inTurnFive();
  process.kill(workers[0]!, 'SIGKILL');
  const { status, stdout, stderr } = await running.ended;
  expect([status, stdout]).toEqual([0, 'finished\n']);
  expect(stderr.match(/.*killed by SIGKILL.*/g)).toEqual([expect.stringContaining('long is tried again')]);
  expectOnlyTurnFiveRepeated();
});

it('leaves no worker running when the CLI is killed, and retry repeats no finished call', async () => {
  const { running, workers, run, json, expectOnlyTurnFiveRepeated } = await inTurnFive();
  process.kill(running.pid, 'SIGKILL');
  await running.ended;
  await expect.poll(() => stillRunning(workers), longPoll).toEqual([]);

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

it('cancels on Ctrl-C, and prints how to continue', async () => {
  const { running, workers, run, expectOnlyTurnFiveRepeated } = await inTurnFive();
  process.kill(-running.pid, 'SIGINT');
  const { status, stdout, stderr } = await running.ended;
  expect([status, stdout, stillRunning(workers)]).toEqual([1, '', []]);

  const hint = /was cancelled\.\nGo on from where it stopped with: skillwave (.*)/.exec(stderr)![1]!;
  expect(await run(...hint.split(' '))).toMatchObject({ status: 0, stdout: 'finished\n' });
  expectOnlyTurnFiveRepeated();
});

it('leaves no shared worker running when the CLI is killed, and retry repeats no finished item', async () => {
  let hangs = true;
  const user = await setUpLocalCli(({ prompt }) => (hangs && prompt.includes('item c') ? neverReply() : 'done'));
  const steps = [{ id: 'each', forEach: '["a", "b", "c"]', description: 'Do item {item}' }];
  const running = user.start('run', user.workflow({ ...modelSpec, pods: 'Shared', parallelism: 1, steps }));
  await expect.poll(() => user.requests.length, longPoll).toBe(3);
  const workers = listChildPids(running.pid);
  expect(workers).toHaveLength(1);
  process.kill(running.pid, 'SIGKILL');
  await expect.poll(() => stillRunning(workers), longPoll).toEqual([]);

  hangs = false;
  expect(await user.json('retry', 'test', '--local')).toMatchObject({ status: 0, phase: 'Succeeded' });
  expect(user.requests.map(({ prompt }) => /item (\w)/.exec(prompt)?.[1])).toEqual(['a', 'b', 'c', 'c']);
});

const mount = (folder: string) => spawnSync('mount', ['-t', 'tmpfs', '-o', 'size=2m', 'tmpfs', folder]).status === 0;

it(
  'stops its workers when the disk is full, leaves no partial file, and can be retried once there is space',
  { tags: ['optional'] },
  async ({ skip }) => {
    const user = await setUpLocalCli(({ prompt }) => {
      if (user.requests.length === 2) fill();
      return prompt.includes('Work.') ? 'finished' : 'begun';
    });
    const disk = join(user.folder, 'kept');
    mkdirSync(disk);
    if (!mount(disk)) skip('mounting a small disk takes root');
    onTestFinished(() => void spawnSync('umount', ['-l', disk]));
    let workers: number[] = [];
    function fill() {
      workers = listChildPids(running.pid);
      expect(() => writeFileSync(join(disk, 'filler'), Buffer.alloc(3_000_000))).toThrow('ENOSPC');
    }
    const file = user.workflow({ ...modelSpec, steps: chain });
    const running = user.start('run', file);

    const full = { status: 1, stdout: '', stderr: expect.stringMatching(/can't write .*no space left/) };
    const stopped = await running.ended;
    expect([stopped, workers.length > 0, stillRunning(workers)]).toEqual([full, true, []]);
    expect(stopped.stderr).toMatch(/Go on with: skillwave retry test-\w+ --local\n$/);
    expect([await user.run('retry', 'test', '--local'), await user.run('run', file)]).toEqual([full, full]);
    expect((await user.json('list', '--local')).runs).toMatchObject([{ reason: 'Interrupted' }]);
    const files = readdirSync(join(disk, 'runs'), { recursive: true, withFileTypes: true }).filter((each) =>
      each.isFile(),
    );
    const isPartial = ({ name, parentPath }: Dirent) =>
      name.endsWith('.draft') || statSync(join(parentPath, name)).size === 0;
    expect(files.filter(isPartial)).toEqual([]);

    rmSync(join(disk, 'filler'));
    expect(await user.run('retry', 'test', '--local')).toMatchObject({ status: 0, stdout: 'finished\n' });
    expect(user.requests.filter(({ prompt }) => !prompt.includes('Work.'))).toHaveLength(1);
  },
);

it('leaves no prewarmed worker running when the CLI is killed, and retry starts that step from scratch', async () => {
  const user = await setUpLocalCli(() => (user.requests.length === 1 ? neverReply() : 'done'));
  const running = user.start('run', user.workflow({ ...modelSpec, steps: chain }));
  await expect.poll(() => [user.requests.length, listChildPids(running.pid).length], longPoll).toEqual([1, 2]);
  const workers = listChildPids(running.pid);
  process.kill(running.pid, 'SIGKILL');
  await expect.poll(() => stillRunning(workers), longPoll).toEqual([]);
  const steps = [{ attempts: 2 }, { attempts: 1 }];
  expect(await user.json('retry', 'test', '--local')).toMatchObject({ status: 0, steps });
});

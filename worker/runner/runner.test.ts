import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { describe, expect, it, onTestFinished } from 'vitest';
import { MiB } from '../../core/limits.ts';
import { fakeAttempt } from '../../tests/support/attempt.ts';
import { catchFailure } from '../../tests/support/model.ts';
import { isAlive, listeningRunner, runnerProgram, sandboxWith } from '../../tests/support/runner.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { dialRunner, RunnerClient, spawnRunner } from './client.ts';
import type { ScriptOperation } from './protocol.ts';

const { signal } = new AbortController();
const script = (text: string, more?: Partial<ScriptOperation>): ScriptOperation => ({
  kind: 'script',
  script: text,
  cwd: scratch(),
  env: {},
  ...more,
});

async function run(runner: RunnerClient, operation: ScriptOperation, timeoutMs?: number) {
  const printed = { stdout: '', stderr: '' };
  const outcome = await runner.run(operation, (data, to) => void (printed[to] += data.toString()), signal, timeoutMs);
  return { ...printed, ...outcome };
}

/** Starts a script that prints a process id, and returns that id. */
function startPrintingPid(runner: RunnerClient, text: string) {
  return new Promise<number>((resolve) => {
    runner.start(script(text), (data) => resolve(Number(data.toString()))).ended.catch(() => {});
  });
}

it('gives a script its variables and input, and reports both streams and its status', async () => {
  const operation = script('echo "$WHO"; cat >&2; exit 3', { env: { WHO: 'a $b' }, stdin: 'in' });
  expect(await run(sandboxWith().runner, operation)).toMatchObject({ stdout: 'a $b\n', stderr: 'in', status: 3 });
});

it('lets a script open /dev/stdin, /dev/stdout and /dev/stderr', async () => {
  const operation = script('cat /dev/stdin > /dev/stdout; echo e > /dev/stderr; echo o', { stdin: 'in\n' });
  expect(await run(sandboxWith().runner, operation)).toMatchObject({ stdout: 'in\no\n', stderr: 'e\n', status: 0 });
});

it('runs scripts where there is no program but the shell, and leaves no file behind', async () => {
  const temporary = scratch();
  const runner = spawnRunner({ PATH: scratch(), TMPDIR: temporary }, runnerProgram);
  onTestFinished(() => runner.close());
  expect(await run(runner, script('echo o; echo e >&2'))).toMatchObject({ stdout: 'o\n', stderr: 'e\n' });
  expect(readdirSync(temporary)).toEqual([]);
});

it('keeps the order of merged streams', async () => {
  const { stdout } = await run(sandboxWith().runner, script('echo 1; echo 2 >&2; echo 3; echo 4 >&2', { merge: true }));
  expect(stdout).toBe('1\n2\n3\n4\n');
});

it('accepts a script, an input and an output that are too large for a command line or a pipe', async () => {
  const stdin = 'x'.repeat(8 * MiB);
  const { stdout } = await run(sandboxWith().runner, script(`# ${'y'.repeat(MiB)}\ncat`, { stdin }));
  expect(stdout.length).toBe(stdin.length);
});

it('stops a script at its time-out, even one that ignores SIGTERM', async () => {
  const outcome = await run(sandboxWith().runner, script('trap "" TERM; while :; do sleep 1; done'), 500);
  expect(outcome).toMatchObject({ timedOut: true, signal: expect.stringMatching(/^SIG/) });
});

it('stops an endless writer when the sink returns "enough"', async () => {
  expect(await sandboxWith().runner.run(script('yes'), () => 'enough', signal)).toMatchObject({ timedOut: false });
});

it('says that a program does not exist', async () => {
  const operation = { kind: 'process', command: 'no-such-program', args: [], cwd: scratch(), env: {} } as const;
  const { error } = await sandboxWith().runner.run({ ...operation, args: [] }, () => {}, signal);
  expect(error).toBe('spawn no-such-program ENOENT');
});

describe('a process tree', () => {
  const onLinux = process.platform === 'linux';
  it.each([
    ['a background job', 'sleep 600 & echo $!'],
    ['a job with an empty environment', 'env -i sleep 600 & echo $!'],
    ...(onLinux
      ? [['a daemon', `(setsid sh -c 'echo $$ > pid; exec sleep 600' &); until [ -s pid ]; do :; done; cat pid`]]
      : []),
  ])('ends with its command: %s', async (_, text) => {
    const { stdout, status } = await run(sandboxWith().runner, script(text));
    expect([status, stdout]).toEqual([0, expect.stringMatching(/^\d+\n$/)]);
    await expect.poll(() => isAlive(Number(stdout)), { timeout: 10_000 }).toBe(false);
  });

  it('ends with the connection, as the runner does', async () => {
    const folder = scratch();
    const { exited } = listeningRunner(folder);
    const runner = await dialRunner(join(folder, 'runner.sock'), fakeAttempt());
    const pid = await startPrintingPid(runner, 'sleep 600 & echo $!; wait');
    expect([isAlive(pid), existsSync(join(folder, 'runner.sock'))]).toEqual([true, false]);
    runner.close();
    expect(await exited).toEqual([0, null]);
    await expect.poll(() => isAlive(pid), { timeout: 10_000 }).toBe(false);
  });

  it('ends when the runner gets SIGTERM, which it handles itself', async () => {
    const folder = scratch();
    const dialled = dialRunner(join(folder, 'runner.sock'), fakeAttempt());
    const { child, exited } = listeningRunner(folder);
    const runner = await dialled;
    const pid = await startPrintingPid(runner, 'sleep 600 & echo $!; wait');
    child.kill('SIGTERM');
    expect(await exited).toEqual([0, null]);
    await expect.poll(() => isAlive(pid), { timeout: 10_000 }).toBe(false);
    expect(await catchFailure(run(runner, script('true')))).toMatchObject({
      reason: 'ToolRunnerLost',
      retryable: true,
    });
  });

  it('ends when the attempt is aborted', async () => {
    const attempt = fakeAttempt();
    const abort = () => attempt.abort(new Error('cancelled'));
    const running = sandboxWith().runner.run(script('echo up; sleep 600'), abort, attempt.signal);
    await expect(running).rejects.toThrow('cancelled');
  });
});

it.each([
  ['not json\n', 'a malformed message'],
  ['{"id":1,"ending":{"status":"0"}}\n', 'a malformed message'],
  ['{"id":7,"ending":{}}\n', 'an unknown request'],
  ['x'.repeat(MiB), 'too long'],
  ['', 'no longer answers'],
])('gives up on a runner that misbehaves (%#)', async (said, why) => {
  const input = new PassThrough();
  const running = run(new RunnerClient(input, new PassThrough(), 50), script('true'), 50);
  input.write(said);
  expect(await catchFailure(running)).toMatchObject({
    reason: 'ToolRunnerLost',
    message: expect.stringContaining(why),
  });
});

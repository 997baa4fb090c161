import { spawn, type ChildProcess, type StdioOptions } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, mkdirSync, mkdtempSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import type { Environment } from '../../core/environment.ts';
import type { Emit, Job } from './job.ts';
import { openPipes } from './pipes.ts';
import type { Channel, Ending, ProcessOperation, ScriptOperation } from './protocol.ts';
import { ProcessTree, TREE_VARIABLE } from './tree.ts';

/** From SIGTERM to SIGKILL. */
const GRACE_MS = 1000;
/** How long output is awaited after the tree has ended. Only a process that escaped it can hold a pipe open. */
const LINGER_MS = 2000;

interface Started {
  child: ChildProcess;
  tree?: ProcessTree;
}

/** The script and its input are files, which have no size limit and which `/dev/stdin` can open. */
export function startScript(operation: ScriptOperation, env: Environment, emit: Emit): Job {
  const { script, stdin = '', merge = false } = operation;
  const folder = mkdtempSync(join(tmpdir(), 'skillwave-'));
  const cleanUp = (): void => rmSync(folder, { recursive: true, force: true });
  const descriptors: number[] = [];
  try {
    writeFileSync(join(folder, 'script'), script);
    writeFileSync(join(folder, 'stdin'), stdin);
    const [out, error] = openPipes(folder, merge ? ['stdout'] : ['stdout', 'stderr']);
    const input = openSync(join(folder, 'stdin'), 'r');
    descriptors.push(input, ...[out, error].flatMap((pipe) => pipe?.writer ?? []));
    const stdio: StdioOptions = [input, out?.writer ?? 'pipe', (error ?? out)?.writer ?? 'pipe'];
    const started = launch(
      { ...operation, command: '/bin/sh', args: shellArguments(script, join(folder, 'script')) },
      env,
      stdio,
    );
    const outputs = [out?.reader ?? started.child.stdout, error?.reader ?? started.child.stderr];
    const job = supervise(started, outputs, merge ? (data) => emit(data) : emit);
    return {
      ...job,
      ended: job.ended.finally(cleanUp),
      abandon() {
        job.abandon?.();
        cleanUp();
      },
    };
  } catch (error) {
    cleanUp();
    throw error;
  } finally {
    for (const descriptor of descriptors) closeSync(descriptor);
  }
}

/**
 * A `#!` line is read as the kernel reads it, so that the file need not be executable: its folder may be mounted
 * `noexec`. The shell starts the interpreter, and so reports one that is missing.
 */
function shellArguments(script: string, path: string): string[] {
  const [, interpreter, option = ''] = /^#![ \t]*(\S+)(.*)/.exec(script) ?? [];
  if (interpreter === undefined) return [path];
  return ['-c', 'exec "$@"', 'sh', interpreter, ...[option.trim()].filter(Boolean), path];
}

export function startProcess(operation: ProcessOperation, env: Environment, emit: Emit): Job {
  const started = launch(operation, env, 'pipe');
  const { stdin, stdout, stderr } = started.child;
  // A write to a process that has ended fails, and its ending tells why.
  stdin?.on('error', () => {});
  return { ...supervise(started, [stdout, stderr], emit), write: (text) => void stdin?.write(text) };
}

function launch(operation: Omit<ProcessOperation, 'kind'>, base: Environment, stdio: StdioOptions): Started {
  const { command, args, cwd } = operation;
  const id = randomUUID();
  // An earlier command may have removed it, and Node would then blame the program.
  mkdirSync(cwd, { recursive: true });
  const env = { ...base, ...operation.env, PWD: cwd, [TREE_VARIABLE]: id };
  const child = spawn(command, args, { cwd, env, stdio, detached: true });
  return { child, tree: child.pid === undefined ? undefined : new ProcessTree(child.pid, id) };
}

function supervise({ child, tree }: Started, [stdout, stderr]: (Readable | null)[], emit: Emit): Job {
  let killer: NodeJS.Timeout | undefined;
  let exited = false;
  let sending = 0;
  const forward = async (stream: Readable | null | undefined, channel: Channel): Promise<void> => {
    for await (const data of stream ?? []) {
      sending++;
      await emit(data as Buffer, channel);
      sending--;
    }
  };
  const forwarded = Promise.allSettled([forward(stdout, 'stdout'), forward(stderr, 'stderr')]);

  const end = async (): Promise<Ending> => {
    const [status, signal] = (await once(child, 'exit')) as [number | null, string | null];
    exited = true;
    clearTimeout(killer);
    tree?.kill();
    // A slow worker is no reason to drop what the command wrote, unless that worker has asked for the end.
    const mayHangUp = (): boolean => sending === 0 || killer !== undefined;
    const hangUp = (): void => {
      if (mayHangUp()) for (const stream of [stdout, stderr]) stream?.destroy();
    };
    // Timers fire before pipes are read, so the pipes get one more turn.
    const linger = setInterval(() => mayHangUp() && setImmediate(hangUp), LINGER_MS);
    await forwarded;
    clearInterval(linger);
    return { status: status ?? undefined, signal: signal ?? undefined };
  };
  const abandon = (): void => {
    if (!exited) tree?.kill();
  };
  return {
    ended: end(),
    stop() {
      if (!exited) tree?.terminate();
      killer ??= setTimeout(abandon, GRACE_MS);
    },
    abandon,
  };
}

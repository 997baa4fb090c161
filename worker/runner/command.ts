import { spawn, spawnSync, type ChildProcess, type StdioOptions } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, constants, mkdirSync, mkdtempSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import type { Environment } from '../../core/environment.ts';
import { ProcessTree, TREE_VARIABLE } from './process-tree.ts';
import type { EmitOutput, OperationStatus, ProcessOperation, RunningOperation, ScriptOperation } from './protocol.ts';

/** The delay between SIGTERM and SIGKILL. */
const GRACE_MS = 1000;
/** How long to wait for output after killing the tree. Only a process that escaped it can hold a pipe open. */
const LINGER_MS = 2000;

type Spawned = { child: ChildProcess; tree?: ProcessTree };

/** The script and its input are passed as files, which have no size limit and which `/dev/stdin` can open. */
export function startScript(operation: ScriptOperation, env: Environment, emit: EmitOutput): RunningOperation {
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
    const args = buildShellArguments(script, join(folder, 'script'));
    const started = launch({ ...operation, command: '/bin/sh', args }, env, stdio);
    const outputs = [out?.reader ?? started.child.stdout, error?.reader ?? started.child.stderr];
    const running = supervise(started, outputs, merge ? (data) => emit(data) : emit);
    return {
      ...running,
      ended: running.ended.finally(cleanUp),
      kill() {
        running.kill?.();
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

/** Interprets `#!` itself, as the folder may be mounted `noexec`. The shell reports a missing interpreter. */
function buildShellArguments(script: string, path: string): string[] {
  const [, interpreter, option = ''] = /^#![ \t]*(\S+)(.*)/.exec(script) ?? [];
  if (interpreter === undefined) return [path];
  return ['-c', 'exec "$@"', 'sh', interpreter, ...[option.trim()].filter(Boolean), path];
}

export function startProcess(operation: ProcessOperation, env: Environment, emit: EmitOutput): RunningOperation {
  const started = launch(operation, env, 'pipe');
  const { stdin, stdout, stderr } = started.child;
  // A write to an exited process fails. Its exit status reports the cause.
  stdin?.on('error', () => {});
  return { ...supervise(started, [stdout, stderr], emit), write: (text) => void stdin?.write(text) };
}

function launch(operation: Omit<ProcessOperation, 'kind'>, base: Environment, stdio: StdioOptions): Spawned {
  const { command, args, cwd } = operation;
  const id = randomUUID();
  // An earlier command may have removed the folder, and Node would then report the program as missing.
  mkdirSync(cwd, { recursive: true });
  const env = { ...base, ...operation.env, PWD: cwd, [TREE_VARIABLE]: id };
  const child = spawn(command, args, { cwd, env, stdio, detached: true });
  return { child, tree: child.pid === undefined ? undefined : new ProcessTree(child.pid, id) };
}

function supervise({ child, tree }: Spawned, outputs: (Readable | null)[], emit: EmitOutput): RunningOperation {
  const [stdout, stderr] = outputs;
  let killer: NodeJS.Timeout | undefined;
  let exited = false;
  let sending = 0;
  const forward = async (stream: Readable | null | undefined, channel: 'stdout' | 'stderr'): Promise<void> => {
    for await (const data of stream ?? []) {
      sending++;
      await emit(data as Buffer, channel);
      sending--;
    }
  };
  const forwarded = Promise.allSettled([forward(stdout, 'stdout'), forward(stderr, 'stderr')]);

  const end = async (): Promise<OperationStatus> => {
    const [status, signal] = (await once(child, 'exit')) as [number | null, string | null];
    exited = true;
    clearTimeout(killer);
    tree?.kill();
    // Never drop output because the worker is slow to read it, unless the worker asked to stop the command.
    const mayClose = (): boolean => sending === 0 || killer !== undefined;
    const closeStreams = (): void => {
      if (mayClose()) for (const stream of outputs) stream?.destroy();
    };
    // Timers fire before pipes are read, so give the pipes one more turn of the event loop.
    const linger = setInterval(() => mayClose() && setImmediate(closeStreams), LINGER_MS);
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
    kill: abandon,
  };
}

/**
 * Creates named pipes in `folder`. Node gives a child sockets, on which Linux rejects `echo x > /dev/stderr`. Returns
 * none in an image without `mkfifo`, where the sockets are used. Close each `writer` after spawning the child. Close each `writer` after spawning the child.
 */
function openPipes(folder: string, names: readonly string[]): { reader: Readable; writer: number }[] {
  const paths = names.map((name) => join(folder, name));
  if (spawnSync('mkfifo', paths, { stdio: 'ignore' }).status !== 0) return [];
  return paths.map((path) => {
    const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const writer = openSync(path, 'w');
    return { reader: new Socket({ fd, readable: true, writable: false }), writer };
  });
}

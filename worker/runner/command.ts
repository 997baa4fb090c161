import { spawn, spawnSync, type ChildProcess, type StdioOptions } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import {
  closeSync,
  constants,
  mkdirSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import type { Environment } from '../../core/environment.ts';
import type {
  EmitOutput,
  OperationStatus,
  OutputChannel,
  ProcessOperation,
  RunningOperation,
  ScriptOperation,
} from './protocol.ts';

/** The delay between SIGTERM and SIGKILL. */
const GRACE_MS = 1000;
/** How long to wait for output after killing the tree. Only a process that escaped it can hold a pipe open. */
const LINGER_MS = 2000;

interface Started {
  child: ChildProcess;
  tree?: ProcessTree;
}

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
    const started = launch(
      { ...operation, command: '/bin/sh', args: buildShellArguments(script, join(folder, 'script')) },
      env,
      stdio,
    );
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

/**
 * Interprets a `#!` line as the kernel would, so that the file need not be executable: its folder may be mounted
 * `noexec`. The shell starts the interpreter, and so reports a missing one.
 */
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

function launch(operation: Omit<ProcessOperation, 'kind'>, base: Environment, stdio: StdioOptions): Started {
  const { command, args, cwd } = operation;
  const id = randomUUID();
  // An earlier command may have removed the folder, and Node would then report the program as missing.
  mkdirSync(cwd, { recursive: true });
  const env = { ...base, ...operation.env, PWD: cwd, [TREE_VARIABLE]: id };
  const child = spawn(command, args, { cwd, env, stdio, detached: true });
  return { child, tree: child.pid === undefined ? undefined : new ProcessTree(child.pid, id) };
}

function supervise(
  { child, tree }: Started,
  [stdout, stderr]: (Readable | null)[],
  emit: EmitOutput,
): RunningOperation {
  let killer: NodeJS.Timeout | undefined;
  let exited = false;
  let sending = 0;
  const forward = async (stream: Readable | null | undefined, channel: OutputChannel): Promise<void> => {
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
      if (mayClose()) for (const stream of [stdout, stderr]) stream?.destroy();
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

interface Pipe {
  reader: Readable;
  /** The child's end. Close it after the child is spawned. */
  writer: number;
}

/**
 * Creates named pipes in `folder`. Node gives a child sockets, on which Linux rejects `echo x > /dev/stderr`. Returns
 * none in an image without `mkfifo`, where the sockets are used instead.
 */
function openPipes(folder: string, names: readonly string[]): Pipe[] {
  const paths = names.map((name) => join(folder, name));
  if (spawnSync('mkfifo', paths, { stdio: 'ignore' }).status !== 0) return [];
  return paths.map((path) => {
    const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const writer = openSync(path, 'w');
    return { reader: new Socket({ fd, readable: true, writable: false }), writer };
  });
}

/** Each command gets a unique value of this variable, which its descendants inherit. */
const TREE_VARIABLE = 'SKILLWAVE_COMMAND_ID';

interface ProcessInfo {
  pid: number;
  parent: number;
  session: number;
}

/**
 * A command that leads its own session, and all its descendants. A daemon leaves its session and its parent, so it is
 * recognised by its environment. Without `/proc`, as on macOS, only the process group is found.
 */
class ProcessTree {
  readonly #leader: number;
  readonly #mark: string;
  /** Kept between signals, because a child can't be traced after its parent has died. */
  readonly #members = new Set<number>();

  constructor(leader: number, id: string) {
    this.#leader = leader;
    this.#mark = `${TREE_VARIABLE}=${id}`;
  }

  terminate(): void {
    this.#discover();
    for (const pid of this.#members.size > 0 ? this.#members : [-this.#leader]) sendSignal(pid, 'SIGTERM');
  }

  /** Sends SIGSTOP until no new member appears, so that none can fork before the SIGKILL. */
  kill(): void {
    const signalAll = (signal: NodeJS.Signals): void => {
      for (const pid of [-this.#leader, ...this.#members]) sendSignal(pid, signal);
    };
    for (let round = 0; round < 10 && this.#discover(); round++) signalAll('SIGSTOP');
    signalAll('SIGKILL');
  }

  /** Adds new members, and returns whether there were any. */
  #discover(): boolean {
    const before = this.#members.size;
    const others = listProcesses();
    for (const { pid, session } of others) {
      if (session === this.#leader || readProcFile(pid, 'environ').includes(this.#mark)) this.#members.add(pid);
    }
    // A set's iterator also visits members added during the loop.
    for (const member of this.#members) {
      for (const { pid, parent } of others) if (parent === member) this.#members.add(pid);
    }
    return this.#members.size > before;
  }
}

function listProcesses(): ProcessInfo[] {
  const names = process.platform === 'linux' ? readdirSync('/proc') : [];
  return names
    .filter((name) => /^\d+$/.test(name))
    .map((name) => {
      const stat = readProcFile(Number(name), 'stat');
      const [, parent, , session] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
      return { pid: Number(name), parent: Number(parent), session: Number(session) };
    });
}

/** Returns '' if the process has exited or belongs to another user. */
function readProcFile(pid: number, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'latin1');
  } catch {
    return '';
  }
}

function sendSignal(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // The process has already exited.
  }
}

import { fork, type ChildProcess } from 'node:child_process';
import { formatDuration } from '../../core/clock.ts';
import { formatBytes, MiB } from '../../core/limits.ts';
import { InputError, type Diagnostic } from '../../core/parse/diagnostics.ts';
import type { TaskInput, TaskName, TaskOptions, TaskOutput, TaskRequest, TaskRunner } from './tasks.ts';

export type TaskResult = { output: unknown } | { problems: readonly Diagnostic[] } | { error: string };

export type TaskProcessMessage =
  /** The process has started loading the task's catalog, or has started the task itself. */
  | { kind: 'loading' | 'started' }
  /** `layers` are the keys of the catalog layers that the process now has loaded. */
  | { kind: 'finished'; result: TaskResult; layers: string[]; heapBytes: number };

const DEFAULT_LIMITS = {
  /** A task that takes longer is moved to the process for long tasks. */
  shortMs: 1000,
  /** The minimum time for which a namespace's long tasks run before yielding to another namespace's. */
  turnMs: 10_000,
  /** A task that takes longer fails. */
  longMs: 300_000,
  /** The heap limit of each process. */
  heapBytes: 256 * MiB,
};
export type TaskPoolLimits = typeof DEFAULT_LIMITS;

/** Extra time to load a catalog, as each new process must. Otherwise all runs on a large one would queue as long. */
const LOADING_FACTOR = 10;

/** A long task that was preempted this often runs to completion. */
const MAX_RESTARTS = 3;

/** For each task, what the error message blames when a limit is exceeded, and the suggested fix. */
const ADVICE: Record<TaskName, [subject: string, fix: string]> = {
  loadCatalog: ['the catalog', 'Split it into smaller catalogs.'],
  checkTemplate: ['the template', 'Make it smaller.'],
  inspectWorkflow: ['the workflow', 'Split it.'],
  resolveWorkflow: ['the workflow', 'Split it, simplify its schemas and expressions, or use a smaller catalog.'],
  expand: ["the plan or the workspace's skills", 'Split the work, or use fewer skills.'],
  compareOffers: ["comparing the planner's catalogs", 'Use a smaller catalog.'],
  evaluate: ['the expression', 'Have a script step reduce the outputs that it reads.'],
};

interface QueuedTask extends Omit<TaskOptions, 'layers'> {
  request: TaskRequest;
  restarts: number;
  resolve: (output: unknown) => void;
  reject: (error: unknown) => void;
}

type Child = { process: ChildProcess; layers: ReadonlySet<string>; task?: QueuedTask; timer?: NodeJS.Timeout };

/**
 * Runs tasks in at most two child processes: one for short tasks and one for long tasks. Every task starts as a short
 * one. If it exceeds `shortMs`, its process becomes the process for long tasks, or, if that one is busy, the task is
 * killed and queued for it. A short task therefore never waits for a long one. A long task is also killed and requeued
 * in favour of a namespace that has had much less time. Tasks have no side effects, so killing one is safe.
 *
 * Worker threads would not work: `JSON.parse` can't be interrupted in one and overruns its heap limit, and a large
 * allocation at that limit aborts the whole process.
 */
export class TaskPool implements TaskRunner {
  readonly #script: URL;
  readonly #limits: TaskPoolLimits;
  readonly #shortQueue = new RoundRobin();
  readonly #longQueue = new RoundRobin();
  /** How long each namespace has used the process for long tasks since it last had no long task. */
  readonly #usedMs = new Map<string, number>();
  #short?: Child;
  #long?: Child;

  /** `script` is the bundle of `main.ts`. */
  constructor(script: URL, limits: Partial<TaskPoolLimits> = {}) {
    this.#script = script;
    this.#limits = { ...DEFAULT_LIMITS, ...limits };
  }

  /** Starts a process in advance, so that the next task doesn't wait for its code to load. */
  warmUp(): void {
    this.#short ??= this.#spawn();
  }

  /** Kills the processes. Tasks are cancelled through their signals. */
  close(): void {
    for (const child of [this.#short, this.#long]) if (child) this.#stop(child);
  }

  run<Name extends TaskName>(name: Name, input: TaskInput<Name>, options: TaskOptions): Promise<TaskOutput<Name>> {
    const { namespace, signal, layers = [] } = options;
    const settled = new AbortController();
    return new Promise<unknown>((resolve, reject) => {
      signal.throwIfAborted();
      const task: QueuedTask = { request: { name, input, layers }, restarts: 0, namespace, signal, resolve, reject };
      signal.addEventListener('abort', () => this.#abort(task), { signal: settled.signal });
      this.#shortQueue.add(task);
      this.#dispatch();
    }).finally(() => settled.abort()) as Promise<TaskOutput<Name>>;
  }

  #dispatch(): void {
    for (let task; !this.#short?.task && (task = this.#shortQueue.take());) {
      this.#send(task, (this.#short ??= this.#spawn()));
    }
    for (let task; !this.#long?.task && (task = this.#longQueue.take());) {
      this.#send(task, (this.#long ??= this.#spawn()));
    }
    const users = [this.#long?.task?.namespace, ...this.#longQueue.namespaces()];
    for (const namespace of this.#usedMs.keys()) if (!users.includes(namespace)) this.#usedMs.delete(namespace);
  }

  #spawn(): Child {
    const heap = [`--max-old-space-size=${this.#limits.heapBytes / MiB}`, '--max-semi-space-size=4'];
    const process = fork(this.#script, {
      // With this stack size, the child can deserialize anything that the controller can serialize.
      execArgv: [...heap, '--stack-size=3000'],
      env: {},
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    const child: Child = { process, layers: new Set() };
    process.on('message', (message: TaskProcessMessage) => this.#onMessage(child, message));
    process.on('error', (error) => this.#fail(child, error));
    process.on('exit', (status, signal) => this.#onExit(child, status, signal));
    return child;
  }

  #send(task: QueuedTask, child: Child): void {
    const layers = task.request.layers.map((layer) => (child.layers.has(layer.key) ? { key: layer.key } : layer));
    try {
      // A send error is ignored: the exit event reports a dead process.
      child.process.send({ ...task.request, layers } satisfies TaskRequest, () => {});
      child.task = task;
    } catch (error) {
      const [subject] = ADVICE[task.request.name];
      task.reject(error instanceof RangeError ? InputError.at(subject, 'is nested too deeply. Flatten it.') : error);
    }
  }

  #onMessage(child: Child, message: TaskProcessMessage): void {
    const { task } = child;
    if (!task) return;
    clearTimeout(child.timer);
    if (message.kind !== 'finished') return this.#startTimer(child, task, message.kind === 'loading');
    child.task = undefined;
    child.layers = new Set(message.layers);
    const { result } = message;
    if ('output' in result) task.resolve(result.output);
    else task.reject('problems' in result ? new InputError(result.problems) : new Error(result.error));

    // Restarting returns the memory to the system, and leaves most of the limit for the next task.
    if (message.heapBytes > this.#limits.heapBytes / 3) this.#stop(child);
    this.#dispatch();
    if (child === this.#long && !child.task) this.#keepOneChild(child);
    this.warmUp();
  }

  /** Of two idle processes, keep the one that ran the long task, since it may have loaded a catalog. */
  #keepOneChild(long: Child): void {
    if (this.#short?.task) return this.#stop(long);
    if (this.#short) this.#stop(this.#short);
    [this.#short, this.#long] = [long, undefined];
  }

  #startTimer(child: Child, task: QueuedTask, isLoading = false): void {
    if (child === this.#long) return this.#watchLong(child, task, 0);
    const shortMs = this.#limits.shortMs * (isLoading ? LOADING_FACTOR : 1);
    child.timer = setTimeout(() => this.#demote(child, task), shortMs);
  }

  #watchLong(child: Child, task: QueuedTask, ranMs: number): void {
    const { turnMs, longMs } = this.#limits;
    if (ranMs >= longMs) return this.#fail(child, buildLimitError(task, formatDuration(longMs)));
    const usedBy = (namespace: string): number => this.#usedMs.get(namespace) ?? 0;
    // The factor of 2 makes the turns of two busy namespaces grow until a task fits in one.
    const isOwed = (namespace: string): boolean => usedBy(task.namespace) >= 2 * usedBy(namespace) + turnMs;
    if (ranMs > 0 && task.restarts < MAX_RESTARTS && this.#longQueue.namespaces().some(isOwed)) {
      task.restarts++;
      this.#stop(child);
      this.#longQueue.putBack(task);
      return this.#dispatch();
    }
    const ms = Math.min(turnMs / 2, longMs - ranMs);
    child.timer = setTimeout(() => {
      this.#usedMs.set(task.namespace, usedBy(task.namespace) + ms);
      this.#watchLong(child, task, ranMs + ms);
    }, ms);
  }

  #demote(child: Child, task: QueuedTask): void {
    if (this.#long?.task || task.signal.aborted) {
      this.#stop(child);
      this.#longQueue.add(task);
    } else {
      if (this.#long) this.#stop(this.#long);
      [this.#short, this.#long] = [undefined, child];
      this.#startTimer(child, task);
    }
    this.warmUp();
    this.#dispatch();
  }

  /** A short task is left to finish, which is cheaper than starting a new process. */
  #abort(task: QueuedTask): void {
    task.reject(task.signal.reason);
    if (this.#long?.task === task) this.#fail(this.#long, task.signal.reason);
  }

  /** V8 aborts at its heap limit, and the kernel kills at the container's memory limit. */
  #onExit(child: Child, status: number | null, signal: NodeJS.Signals | null): void {
    const { task } = child;
    const isOutOfMemory = task && signal !== null && ['SIGABRT', 'SIGTRAP', 'SIGKILL'].includes(signal);
    const failure = isOutOfMemory
      ? buildLimitError(task, `${formatBytes(this.#limits.heapBytes)} of memory`)
      : new Error(`the controller's task process ended with ${signal ?? `status ${status}`}`);
    this.#fail(child, failure);
  }

  #fail(child: Child, error: unknown): void {
    child.task?.reject(error);
    this.#stop(child);
    this.#dispatch();
  }

  #stop(child: Child): void {
    clearTimeout(child.timer);
    child.task = undefined;
    if (child === this.#short) this.#short = undefined;
    if (child === this.#long) this.#long = undefined;
    child.process.kill('SIGKILL');
  }
}

function buildLimitError({ request }: QueuedTask, limit: string): InputError {
  const [subject, fix] = ADVICE[request.name];
  return InputError.at(subject, `the controller needs more than its limit of ${limit} for this. ${fix}`);
}

/** A queue that serves namespaces round-robin. It skips aborted tasks. */
class RoundRobin {
  readonly #byNamespace = new Map<string, QueuedTask[]>();
  /** The namespace served last. It moves to the back at the next `take`. */
  #last = '';

  add(task: QueuedTask): void {
    const tasks = this.#byNamespace.get(task.namespace) ?? [];
    tasks.push(task);
    this.#byNamespace.set(task.namespace, tasks);
  }

  /** Puts the task first within its namespace, and the namespace last. */
  putBack(task: QueuedTask): void {
    this.#byNamespace.set(task.namespace, [task, ...(this.#byNamespace.get(task.namespace) ?? [])]);
    this.#last = task.namespace;
  }

  /** Lists the namespaces that have a queued task. */
  namespaces(): string[] {
    return [...this.#byNamespace].flatMap(([name, tasks]) => (tasks.some(({ signal }) => !signal.aborted) ? name : []));
  }

  take(): QueuedTask | undefined {
    const served = this.#byNamespace.get(this.#last);
    if (served && this.#byNamespace.delete(this.#last)) this.#byNamespace.set(this.#last, served);
    for (const [namespace, tasks] of this.#byNamespace) {
      let task = tasks.shift();
      while (task?.signal.aborted) task = tasks.shift();
      if (tasks.length === 0) this.#byNamespace.delete(namespace);
      if (!task) continue;
      this.#last = namespace;
      return task;
    }
    return undefined;
  }
}

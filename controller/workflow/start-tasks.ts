import type { Clock } from '../../core/clock.ts';

/** How long a reconcile waits for a task. Reconcile concurrency is limited, and other runs need it. */
const WAIT_MS = 2000;

/** Each late task holds its Workflow's spec and its catalog in memory until it has run. */
const MAX_LATE_TASKS = 8;

/** The task is still running. The Workflow is requeued when it ends. */
export class TaskPendingError extends Error {}

type StartContext = { clock: Clock; lateTasks: LateTasks };
type StartTask = { key: string; result: Promise<unknown>; stop: AbortController; isSettled: boolean; isLate: boolean };

/** Counts each namespace's tasks that outlasted their reconcile. While there are too many, it starts no more. */
export class LateTasks {
  readonly #namespaces = new Map<string, { count: number; waiting: Set<() => void> }>();

  /** If this returns true, `requeue` is called once the count has dropped. */
  defers(namespace: string, requeue: () => void): boolean {
    const late = this.#namespaces.get(namespace);
    if (!late || late.count < MAX_LATE_TASKS) return false;
    late.waiting.add(requeue);
    return true;
  }

  add(namespace: string, task: Promise<unknown>): void {
    const late = this.#namespaces.get(namespace) ?? { count: 0, waiting: new Set() };
    this.#namespaces.set(namespace, late);
    late.count++;
    const onSettled = (): void => {
      if (--late.count === 0) this.#namespaces.delete(namespace);
      if (late.count >= MAX_LATE_TASKS) return;
      for (const requeue of late.waiting) requeue();
      late.waiting.clear();
    };
    task.then(onSettled, onSettled);
  }
}

/** The tasks of a run that has not started. They outlive a reconcile, so that the next one finds their results. */
export class StartTasks {
  readonly #clock: Clock;
  readonly #lateTasks: LateTasks;
  readonly #namespace: string;
  readonly #signal: AbortSignal;
  readonly #requeue: () => void;
  readonly #tasks = new Map<string, StartTask>();

  /** `signal` aborts when the run is closed. */
  constructor({ clock, lateTasks }: StartContext, namespace: string, signal: AbortSignal, requeue: () => void) {
    this.#clock = clock;
    this.#lateTasks = lateTasks;
    this.#namespace = namespace;
    this.#signal = signal;
    this.#requeue = requeue;
  }

  /** True if the run must wait, in which case it is requeued later. A run that already has a late task may continue. */
  mustWait(): boolean {
    const hasWaited = [...this.#tasks.values()].some(({ isLate }) => isLate);
    return !hasWaited && this.#lateTasks.defers(this.#namespace, this.#requeue);
  }

  /** Returns the task's result, or throws `TaskPendingError`. `key` identifies the input: a new key restarts it. */
  async result<T>(name: string, key: string, start: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const known = this.#tasks.get(name);
    const task = known?.key === key ? known : this.#start(name, key, start);
    if (task.isLate && !task.isSettled) throw new TaskPendingError();
    let cancel = (): void => {};
    const late = new Promise<never>((_, reject) => {
      cancel = this.#clock.after(WAIT_MS, () => reject(new TaskPendingError()));
    });
    try {
      return (await Promise.race([task.result, late])) as T;
    } catch (error) {
      if (error instanceof TaskPendingError) {
        task.isLate = true;
        this.#lateTasks.add(this.#namespace, task.result);
      } else this.#tasks.delete(name);
      throw error;
    } finally {
      cancel();
    }
  }

  /** Cancels the tasks and frees their results. */
  clear(): void {
    for (const { stop } of this.#tasks.values()) stop.abort();
    this.#tasks.clear();
  }

  #start(name: string, key: string, start: (signal: AbortSignal) => Promise<unknown>): StartTask {
    this.#tasks.get(name)?.stop.abort();
    const stop = new AbortController();
    const result = start(AbortSignal.any([this.#signal, stop.signal]));
    const task: StartTask = { key, result, stop, isSettled: false, isLate: false };
    const onSettled = (): void => {
      task.isSettled = true;
      if (task.isLate) this.#requeue();
    };
    result.then(onSettled, onSettled);
    this.#tasks.set(name, task);
    return task;
  }
}

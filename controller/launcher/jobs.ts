import { labels } from '../kubernetes/names.ts';
import type { KubeObject } from '../kubernetes/objects.ts';
import type { Launcher, Order } from './launcher.ts';
import { WorkerJob } from './worker-job.ts';
import type { JobSetting } from './worker-job.ts';

export const workerOf = ({ metadata }: KubeObject): number => Number(metadata.labels?.[labels.worker]);

/** A Job a worker. When the signal ends, the Jobs stay for whoever carries the run next. */
export class JobLauncher implements Launcher {
  readonly #setting: JobSetting;
  readonly #workers = new Map<number, WorkerJob>();

  constructor(setting: JobSetting) {
    this.#setting = setting;
    setting.signal.addEventListener('abort', () => this.#workers.forEach((worker) => worker.close()));
  }

  launch(order: Order): void {
    if (!this.#setting.signal.aborted) this.#workers.set(order.worker, new WorkerJob(order, this.#setting));
  }

  need(worker: number): void {
    this.#workers.get(worker)?.need();
  }

  stop(worker: number): void {
    void this.#workers
      .get(worker)
      ?.stop()
      .then(() => this.#workers.delete(worker));
  }

  /** Whether this launcher sees to the worker's Job, be it by deleting it. */
  wants(worker: number): boolean {
    return this.#workers.has(worker);
  }
}

import type { Launcher, LaunchRequest, WorkerStatus } from '../../engine/launcher.ts';
import { WorkerSession } from '../../worker/session/session.ts';
import { runAgent } from './agent.ts';
import { dial } from './network.ts';
import type { World } from './world.ts';

const cause = (reason: string) => ({ reason, message: 'scripted' });

export const crashed: WorkerStatus = { state: 'crashed', cause: cause('WorkerCrashed'), retryable: true };
export const evicted: WorkerStatus = { state: 'lost', cause: cause('Evicted') };

/** The real worker's session, in a pod that outlives any controller. */
export class Pod {
  readonly worker: number;
  readonly instance: string;
  readonly watchers = new Set<() => void>();
  sighting: WorkerStatus = { state: 'starting' };
  cutOff = false;
  cutStream?: () => void;
  readonly #world: World;
  readonly #life = new AbortController();

  constructor(world: World, worker: number) {
    this.#world = world;
    this.worker = worker;
    this.instance = `pod-${world.pods.push(this)}`;
    void this.#live();
  }

  get hasEnded() {
    return this.#life.signal.aborted;
  }

  end(how: WorkerStatus) {
    this.#show(how);
    this.#life.abort();
  }

  #show(sighting: WorkerStatus) {
    if (this.hasEnded) return;
    this.sighting = sighting;
    for (const look of this.watchers) look();
  }

  async #live() {
    const world = this.#world;
    const { random, clock, referee, scenario } = world;
    if (random.chance(scenario.rates.badImage)) {
      referee.faultyWorkers.add(this.worker);
      return this.#show({ state: 'blocked', cause: cause('ImagePullBackOff') });
    }
    if (random.chance(scenario.rates.quota)) {
      this.#show({ state: 'blocked', cause: cause('QuotaExceeded') });
      await clock.wait(random.between(1, 1_500_000));
    }
    await clock.wait(random.between(0, 800));
    if (this.hasEnded) return;
    this.#show({ state: 'running' });
    await new WorkerSession({
      settings: { run: { namespace: 'n', name: 'simulated', uid: 'u' }, worker: this.worker },
      address: 'service',
      connect: () => dial(world, this),
      execute: (attempt) => runAgent(world, this, attempt),
      env: {},
      clock,
      log() {},
      signal: this.#life.signal,
    }).run();
    this.end(crashed);
  }
}

/** As Jobs do: a worker is started once however often it is ordered, now and then in two pods, and is seen with a lag. */
export function launcherOf(world: World, signal: AbortSignal): Launcher {
  const { random, clock, referee, scenario } = world;
  const watched = new Map<number, LaunchRequest>();
  const podsOf = (worker: number) => world.pods.filter((pod) => pod.worker === worker);
  const look = (worker: number) =>
    clock.after(random.between(0, 200), () => {
      const pods = podsOf(worker);
      const owner = referee.log.workers.findOwner(worker);
      const pod = pods.find(({ instance }) => instance === owner) ?? pods.find(({ hasEnded }) => !hasEnded) ?? pods[0]!;
      if (!signal.aborted) watched.get(worker)?.onStatus(pod.sighting);
    });
  return {
    launch(order) {
      const { worker } = order;
      referee.launched(order);
      watched.set(worker, order);
      // A controller may die between its commit and the Job.
      clock.after(random.between(0, 50), () => {
        if (signal.aborted || !watched.has(worker)) return;
        const wanted = podsOf(worker).length > 0 ? 0 : random.chance(scenario.rates.twinPod) ? 2 : 1;
        for (const pod of [...podsOf(worker), ...Array.from({ length: wanted }, () => new Pod(world, worker))]) {
          pod.watchers.add(() => look(worker));
        }
        look(worker);
      });
    },
    markNeeded: (worker) => referee.needed(worker),
    stop(worker) {
      watched.delete(worker);
      clock.after(random.between(0, 5000), () => {
        for (const pod of podsOf(worker)) if (!pod.cutOff) pod.end(evicted);
      });
    },
  };
}

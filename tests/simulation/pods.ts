import type { Sighting } from '../../controller/engine/decision.ts';
import type { Launcher, Order } from '../../controller/launcher/launcher.ts';
import { QUOTA } from '../../core/run/report.ts';
import { Session } from '../../worker/session/session.ts';
import { dial } from './network.ts';
import { work } from './work.ts';
import type { World } from './world.ts';

const cause = (reason: string) => ({ reason, message: 'scripted' });

export const crashed: Sighting = { state: 'crashed', cause: cause('WorkerCrashed'), retryable: true };
export const evicted: Sighting = { state: 'lost', cause: cause('Evicted') };

/** The real worker's session, in a pod that outlives any controller. */
export class Pod {
  readonly worker: number;
  readonly instance: string;
  readonly watchers = new Set<() => void>();
  sighting: Sighting = { state: 'starting' };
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

  end(how: Sighting) {
    this.#show(how);
    this.#life.abort();
  }

  #show(sighting: Sighting) {
    if (this.hasEnded) return;
    this.sighting = sighting;
    for (const look of this.watchers) look();
  }

  async #live() {
    const world = this.#world;
    const { random, clock, referee, scenario } = world;
    if (random.chance(scenario.rates.badImage)) {
      referee.harmed.add(this.worker);
      return this.#show({ state: 'heldUp', cause: cause('ImagePullBackOff') });
    }
    if (random.chance(scenario.rates.quota)) {
      this.#show({ state: 'heldUp', cause: cause(QUOTA) });
      await clock.wait(random.between(1, 1_500_000));
    }
    await clock.wait(random.between(0, 800));
    if (this.hasEnded) return;
    this.#show({ state: 'running' });
    await new Session({
      settings: { run: { namespace: 'n', name: 'simulated', uid: 'u' }, worker: this.worker },
      address: 'service',
      dial: () => dial(world, this),
      perform: (attempt) => work(world, this, attempt),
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
  const watched = new Map<number, Order>();
  const podsOf = (worker: number) => world.pods.filter((pod) => pod.worker === worker);
  const look = (worker: number) =>
    clock.after(random.between(0, 200), () => {
      const pods = podsOf(worker);
      const owner = referee.ledger.crew.ownerOf(worker);
      const pod = pods.find(({ instance }) => instance === owner) ?? pods.find(({ hasEnded }) => !hasEnded) ?? pods[0]!;
      if (!signal.aborted) watched.get(worker)?.sighted(pod.sighting);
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
    need: (worker) => referee.needed(worker),
    stop(worker) {
      watched.delete(worker);
      clock.after(random.between(0, 5000), () => {
        for (const pod of podsOf(worker)) if (!pod.cutOff) pod.end(evicted);
      });
    },
  };
}

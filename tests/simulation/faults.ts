import type { Leadership } from './controllers.ts';
import { crashed, evicted, type Pod } from './pods.ts';
import type { World } from './world.ts';

type Fault = (world: World, leadership: Leadership) => void;

const toPod =
  (inject: (pod: Pod, world: World) => void): Fault =>
  (world) => {
    const pod = world.random.pick(world.pods.filter(({ hasEnded }) => !hasEnded));
    if (!pod) return;
    world.referee.faultyWorkers.add(pod.worker);
    inject(pod, world);
  };

/** What can strike a run from outside. A new feature adds its own here, and its rules to the ledger. */
const faults: Record<string, Fault> = {
  'worker crashes': toPod((pod) => pod.end(crashed)),
  'worker is evicted': toPod((pod) => pod.end(evicted)),
  'worker is cut off': toPod((pod, { clock, random }) => {
    pod.cutOff = true;
    pod.cutStream?.();
    clock.after(random.between(1000, 120_000), () => (pod.cutOff = false));
  }),
  'stream breaks': ({ random, streams }) => random.pick([...streams])?.(),
  'controller crashes': ({ random }, leadership) => leadership.replace({ lingerMs: 0, gapMs: random.between(0, 5000) }),
  'leader is deposed': ({ random }, leadership) =>
    leadership.replace({ gapMs: 0, lingerMs: random.between(0, 30_000) }),
  cancel({ clock, random }, leadership) {
    leadership.command('Cancel');
    if (random.chance(0.7)) clock.after(random.between(0, 3000), () => leadership.command('Retry'));
  },
  retry: (_, leadership) => leadership.command('Retry'),
  suspend: (_, leadership) => leadership.command('Suspend'),
  resume: (_, leadership) => leadership.command('Resume'),
  'reply out of turn'({ random, referee }, leadership) {
    const action = random.pick(['Approve', 'Reject', 'Answer'] as const)!;
    leadership.command(action, { step: random.pick([...referee.log.steps.keys()]), note: 'Yes.' });
  },
  'store is full'({ clock, random }, leadership) {
    leadership.hold({ reason: 'StoreFull', message: 'scripted' });
    clock.after(random.between(0, 20_000), () => leadership.hold(undefined));
  },
};

export function scheduleFaults(world: World, leadership: Leadership) {
  const { random, clock, referee } = world;
  for (const [name, fault] of Object.entries(faults)) {
    for (let left = random.chance(0.35) ? random.between(1, 4) : 0; left > 0; left--) {
      clock.after(random.between(0, 20_000), () => {
        referee.note(name);
        fault(world, leadership);
      });
    }
  }
}

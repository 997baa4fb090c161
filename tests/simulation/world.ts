import { VirtualClock } from '../support/clock.ts';
import { memoryStore } from '../support/memory-store.ts';
import type { Controller } from './controllers.ts';
import type { Pod } from './pods.ts';
import { Random } from './random.ts';
import { Referee } from './referee.ts';
import { scenarioOf } from './scenario.ts';

/** All that outlives a controller. */
export function worldOf(seed: number) {
  const random = new Random(seed);
  const clock = new VirtualClock();
  const scenario = scenarioOf(random);
  const referee = new Referee(clock);
  return {
    random,
    clock,
    scenario,
    referee,
    store: memoryStore((record) => referee.committed(record)),
    pods: [] as Pod[],
    /** Oldest first. The last one leads, and any other is deposed without knowing it. */
    controllers: [] as Controller[],
    /** What breaks each open stream. */
    streams: new Set<() => void>(),
  };
}

export type World = ReturnType<typeof worldOf>;

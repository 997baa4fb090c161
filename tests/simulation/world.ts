import { RateLimiter } from '../../engine/driver/rate-limiter.ts';
import { VirtualClock } from '../support/clock.ts';
import { memoryStore } from '../support/memory-store.ts';
import type { Controller } from './controllers.ts';
import { Oracle } from './oracle.ts';
import type { Pod } from './pods.ts';
import { Random } from './random.ts';
import { generateScenario } from './scenario.ts';

/** What the runs of one seed share. */
export function createNamespace(seed: number) {
  const random = new Random(seed);
  const limit = random.chance(0.3)
    ? random.pick([{ requestsPerMinute: random.between(2, 12) }, { tokensPerMinute: random.between(40, 200) }])
    : undefined;
  return {
    seed,
    random,
    clock: new VirtualClock(),
    book: new RateLimiter(),
    /** The runs that no leader has open, whose calls the book may lack. */
    unread: new Set<string>(),
    rateLimit: limit && { key: 'm', requestsPerMinute: undefined, tokensPerMinute: undefined, ...limit },
    /** The model server's own record, oldest first. */
    served: [] as { at: number; tokens: number }[],
  };
}

/** All of one run that outlives a controller. */
export function createWorld(namespace: ReturnType<typeof createNamespace>, name: string) {
  const oracle = new Oracle(namespace.clock);
  return {
    ...namespace,
    name,
    scenario: generateScenario(namespace.random),
    referee: oracle,
    store: memoryStore((record, blobs) => oracle.committed(record, blobs)),
    pods: [] as Pod[],
    /** Oldest first. The last one leads, and any other is deposed without knowing it. */
    controllers: [] as Controller[],
    /** What breaks each open stream. */
    streams: new Set<() => void>(),
  };
}

export type World = ReturnType<typeof createWorld>;

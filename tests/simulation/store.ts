import type { Store } from '../../engine/store.ts';
import type { World } from './world.ts';

/** One controller's way to the store. A call may be slow or fail, and a write that failed may land anyway, even late. */
export function faultyStore(store: Store, { random, clock, scenario: { rates }, referee }: World): Store {
  const delay = () => clock.wait(random.chance(rates.storeIsSlow) ? random.between(500, 5000) : random.between(1, 10));
  async function call<T>(action: () => Promise<T>) {
    await delay();
    if (random.chance(rates.storeFails)) throw new Error('the store is unavailable');
    if (random.chance(rates.storeFailsAfterWrite)) {
      referee.note('store lied');
      await (random.chance(0.5) ? action() : void delay().then(action));
      throw new Error('the store did not answer in time');
    }
    const result = await action();
    await delay();
    return result;
  }
  return {
    create: (...request) => call(() => store.create(...request)),
    read: (...request) => call(() => store.read(...request)),
    list: (...request) => call(() => store.list(...request)),
    blobs: store.blobs,
  };
}

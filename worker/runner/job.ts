import type { Channel, Ending } from './protocol.ts';

/** Sends data to the worker. It resolves when there is room for more. */
export type Emit = (data: Buffer | string, channel?: Channel) => Promise<void>;

/** An operation under way in the runner. */
export interface Job {
  ended: Promise<Ending>;
  write?(text: string): void;
  /** Asks it to end. */
  stop(): void;
  /** Ends it before returning, as the runner is about to exit. */
  abandon?(): void;
}

import { vi } from 'vitest';

/** Waits until the real clock is past a deadline of the product, for tests of programs that can't be given a virtual one. */
export function untilTime(epochMs: number) {
  return vi.waitUntil(() => Date.now() > epochMs, { timeout: Math.max(0, epochMs - Date.now()) + 60_000 });
}

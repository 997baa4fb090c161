import { expect, it } from 'vitest';
import type { LeaderContext } from './context.ts';
import { buildRerunSources } from './rerun.ts';
import type { RunStorage } from './run-storage.ts';

it('reserves memory for the size that the past run has when its log is read', async () => {
  const workflows = new Map<string, object>();
  const reserved: number[] = [];
  const memory = { reads: { for: () => async (bytes: number) => reserved.push(bytes) } };
  const context = { storage: {}, informers: { workflows }, memory } as unknown as LeaderContext;
  const storage = { withOutageHold: (store) => store } as RunStorage;
  const past = buildRerunSources(context, 'team', storage).past({ of: 'old', uid: 'uid' } as never);
  workflows.set('team/old', { status: { storage: { bytes: 5000 } } });
  await past?.withBudget?.(new AbortController().signal, async () => {});
  expect(reserved).toEqual([5000]);
});

import { expect, it } from 'vitest';
import type { Entry } from '../../core/run/entry.ts';
import { launched, runOf, started, step, succeeded } from '../../tests/support/run.ts';
import { Metrics } from './metrics.ts';

it('does not count the end of a fan or of an approval as an attempt', async () => {
  const metrics = new Metrics();
  const entries = [
    started([step('a'), step('b')]),
    launched('a', 1),
    succeeded('a'),
    { ...succeeded('b'), attempt: 0 } as Entry,
  ];
  metrics.committed('team', runOf(...entries), { at: 0, entries });
  expect(await metrics.text()).toContain('skillwave_step_attempts_total{namespace="team",outcome="Succeeded"} 1\n');
});

it("shows the store's bytes and budget only while it leads", async () => {
  const metrics = new Metrics();
  const series = async () => (await metrics.text()).match(/^skillwave_store.*/gm);
  expect(await series()).toBeNull();
  metrics.census = { phases: () => [], active: () => [], store: () => ({ bytes: 5, budget: 9 }) };
  expect(await series()).toEqual(['skillwave_store_bytes 5', 'skillwave_store_budget_bytes 9']);
  metrics.census = undefined;
  expect(await series()).toBeNull();
});

import { expect, it } from 'vitest';
import { Metrics } from '../../controller/metrics/metrics.ts';
import { LogReader } from '../../controller/store/reader.ts';
import type { Store } from '../../controller/store/store.ts';
import { Trace } from '../../controller/traces/trace.ts';
import { fold } from '../../core/run/fold.ts';
import { emptyRun } from '../../core/run/run.ts';
import { outline } from '../monitoring/otlp-receiver.ts';
import { ref } from '../monitoring/traced-log.ts';
import { simulate } from './simulate.ts';

async function logsOf(seed: number) {
  const stores: Store[] = [];
  await simulate(seed, ({ store }) => (stores.push(store), store));
  return Promise.all(stores.map((store) => new LogReader(store, new AbortController().signal).readOn()));
}

it('makes one connected trace of any run that the simulation has, and counts each of its ends and tokens', async () => {
  const metrics = new Metrics();
  const expected = { runs_finished_total: 0, tokens_total: 0 };
  for (let seed = 1; seed <= 60; seed++) {
    for (const commits of await logsOf(seed)) {
      const trace = new Trace(ref, false);
      const spans = commits.flatMap(({ at, entries }) => entries.flatMap((entry) => trace.add(entry, at)));
      const kinds = commits.flatMap(({ entries }) => entries.map(({ kind }) => kind));
      expect({
        seed,
        roots: spans.filter(({ parent }) => parent === undefined).length,
        connected: outline(spans).length,
        ids: new Set(spans.map(({ id }) => id)).size,
        attempts: spans.filter(({ name }) => /^(invoke_agent|run) /.test(name)).length,
      }).toEqual({
        seed,
        roots: 1,
        connected: spans.length,
        ids: spans.length,
        attempts: kinds.filter((kind) => kind === 'Launched').length,
      });

      const run = emptyRun();
      for (const commit of commits) metrics.committed('team', fold([commit], run), commit);
      expected.runs_finished_total += kinds.filter((kind) => kind === 'Finished').length;
      expected.tokens_total += run.usage.inputTokens + run.usage.outputTokens;
    }
  }
  for (const [name, total] of Object.entries(expected)) {
    const { values } = await metrics.registry.getSingleMetric(`skillwave_${name}`)!.get();
    expect(values.reduce((sum, { value }) => sum + value, 0)).toBe(total);
  }
});

import { expect, it } from 'vitest';
import { ControllerMetrics } from '../../controller/metrics/metrics.ts';
import { RunTrace } from '../../controller/tracing/trace.ts';
import { replay } from '../../core/run/replay.ts';
import { createEmptyRun } from '../../core/run/run.ts';
import { LogReader } from '../../engine/log/log.ts';
import { outline } from '../monitoring/otlp-receiver.ts';
import { ref } from '../monitoring/traced-log.ts';
import { simulate } from './simulate.ts';

async function simulateLogs(seed: number) {
  const { runs } = await simulate(seed);
  return Promise.all(runs.map(({ store }) => new LogReader(store, new AbortController().signal).readNew()));
}

it('builds one connected trace of every simulated run, and counts its ends and tokens in the metrics', async () => {
  const metrics = new ControllerMetrics();
  const expected = { runs_finished_total: 0, tokens_total: 0 };
  for (let seed = 1; seed <= 60; seed++) {
    for (const commits of await simulateLogs(seed)) {
      const trace = new RunTrace(ref, false);
      const spans = commits.flatMap(({ at, events }) => events.flatMap((event) => trace.add(event, at)));
      const kinds = commits.flatMap(({ events }) => events.map(({ kind }) => kind));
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

      const run = createEmptyRun();
      for (const commit of commits) metrics.committed('team', replay([commit], run), commit);
      expected.runs_finished_total += kinds.filter((kind) => kind === 'Finished').length;
      expected.tokens_total += run.usage.inputTokens + run.usage.outputTokens;
    }
  }
  for (const [name, total] of Object.entries(expected)) {
    const { values } = await metrics.registry.getSingleMetric(`skillwave_${name}`)!.get();
    expect(values.reduce((sum, { value }) => sum + value, 0)).toBe(total);
  }
});

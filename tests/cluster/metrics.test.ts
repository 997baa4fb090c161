import { workflow } from './harness/namespace.ts';
import { leader, scrape, valueIn } from './harness/release.ts';
import { createGate, it, modelSpec } from './harness/test.ts';

it("exports a run's, its waves' and its steps' metrics, and drops its name when it ends", async ({
  space,
  serve,
  expect,
}) => {
  const reply = createGate();
  const model = await serve(({ prompt }) => (prompt.includes('HOLD') ? reply.opened.then(() => 'done') : 'done'));
  const steps = [
    { id: 'first', description: 'Work.' },
    { id: 'left', dependsOn: ['first'], description: 'HOLD' },
    { id: 'right', dependsOn: ['first'], description: 'HOLD' },
    { id: 'last', dependsOn: ['left', 'right'], description: 'Work.' },
  ];
  await space.apply(workflow('measured', { ...modelSpec, steps }));
  await expect.poll(() => model.requests.length).toBe(3);
  const controller = await leader();
  let exposition = await scrape(controller);
  const value = (name: string, labels = {}) =>
    valueIn(exposition, `skillwave_${name}`, { namespace: space.name, ...labels });

  const scrapeAgain = async () => (exposition = await scrape(controller));
  const gauges = () => [
    value('runs', { phase: 'Running' }),
    ...['Complete', 'Healthy', 'Waiting'].map((health, at) =>
      value('wave_steps', { workflow: 'measured', wave: `${at + 1}`, health }),
    ),
  ];

  // The gauges are derived from the status, whose writes are coalesced.
  await expect.poll(() => scrapeAgain().then(gauges)).toEqual([1, 1, 2, 1]);

  reply.open();
  await space.succeeded('measured');

  await expect.poll(() => scrapeAgain().then(() => value('runs', { phase: 'Succeeded' }))).toBe(1);
  expect(value('runs_finished_total', { phase: 'Succeeded' })).toBe(1);
  expect(value('wave_duration_seconds_count')).toBe(3);
  expect(value('step_duration_seconds_count')).toBe(4);
  expect(value('step_start_seconds_count')).toBe(4);
  expect(value('step_start_seconds_sum')).toBeGreaterThan(0);
  expect(value('step_attempts_total')).toBe(4);
  expect(exposition).not.toContain('workflow="measured"');
});

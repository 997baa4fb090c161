import { workflow } from './harness/namespace.ts';
import { leader, scrape, valueIn } from './harness/release.ts';
import { gate, it, onModel } from './harness/test.ts';

it("exports a run's, its waves' and its steps' metrics, and drops its name when it ends", async ({
  space,
  serve,
  expect,
}) => {
  const reply = gate();
  const model = await serve(({ prompt }) => (prompt.includes('HOLD') ? reply.opened.then(() => 'done') : 'done'));
  const steps = [
    { id: 'first', description: 'Work.' },
    { id: 'left', dependsOn: ['first'], description: 'HOLD' },
    { id: 'right', dependsOn: ['first'], description: 'HOLD' },
    { id: 'last', dependsOn: ['left', 'right'], description: 'Work.' },
  ];
  await space.apply(workflow('measured', { ...onModel, steps }));
  await expect.poll(() => model.requests.length).toBe(3);
  const controller = await leader();
  let exposition = await scrape(controller);
  const value = (name: string, labels = {}) =>
    valueIn(exposition, `skillwave_${name}`, { namespace: space.name, ...labels });

  expect(value('runs', { phase: 'Running' })).toBe(1);
  expect(value('wave_steps', { workflow: 'measured', wave: '1', health: 'Complete' })).toBe(1);
  expect(value('wave_steps', { workflow: 'measured', wave: '2', health: 'Healthy' })).toBe(2);
  expect(value('wave_steps', { workflow: 'measured', wave: '3', health: 'Waiting' })).toBe(1);

  reply.open();
  await space.succeeded('measured');
  const scrapeAgain = async () => (exposition = await scrape(controller));
  await expect.poll(() => scrapeAgain().then(() => value('runs', { phase: 'Succeeded' }))).toBe(1);
  expect(value('runs_finished_total', { phase: 'Succeeded' })).toBe(1);
  expect(value('wave_duration_seconds_count')).toBe(3);
  expect(value('step_duration_seconds_count')).toBe(4);
  expect(value('step_start_seconds_count')).toBe(4);
  expect(value('step_start_seconds_sum')).toBeGreaterThan(0);
  expect(value('step_attempts_total')).toBe(4);
  expect(exposition).not.toContain('workflow="measured"');
});

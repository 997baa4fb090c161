import { parallelOutputs, controllerStates, intoOneStep, OUTPUT_BYTES, outputsToFan } from './harness/heavy-runs.ts';
import { TestNamespace, workflow } from './harness/namespace.ts';
import { it, echoSpec } from './harness/test.ts';

const getRestarts = async () => (await controllerStates()).map(({ name, restarts }) => ({ name, restarts }));

it(
  'runs valid Workflows that move more bytes than the controller has memory, and fails only the one past its budget',
  { timeout: 600_000 },
  async ({ space, serve, cli, expect, onTestFinished }) => {
    const quiet = new TestNamespace();
    await quiet.create();
    onTestFinished(() => quiet.remove());
    const model = await serve();
    const before = await getRestarts();

    await space.apply(
      workflow('fan', outputsToFan(20)),
      workflow('join', intoOneStep),
      workflow('many', parallelOutputs(12)),
    );
    await quiet.run('small', { ...echoSpec, steps: [{ id: 'only', description: 'Say hello.' }] });
    const [fan, join, many] = await Promise.all(['fan', 'join', 'many'].map((name) => space.finished(name, 540)));

    expect([fan, join, many]).toMatchObject([
      { phase: 'Succeeded' },
      { phase: 'Succeeded' },
      { phase: 'Failed', reason: 'RunStorageExceeded' },
    ]);
    const shown = (JSON.parse((await cli(['output', 'fan'])).stdout) as string[]).map(
      (size) => +size > 4 * OUTPUT_BYTES,
    );
    expect(shown).toEqual(Array(20).fill(true));
    expect(Number((await cli(['output', 'join', 'script'])).stdout)).toBeGreaterThan(15 * OUTPUT_BYTES);
    expect(model.requests[0]?.prompt).toContain('語part14');
    const { steps } = JSON.parse((await cli(['get', 'many', '-o', 'json'])).stdout) as { steps: { phase: string }[] };
    expect(steps.filter(({ phase }) => phase === 'Succeeded').length).toBeGreaterThanOrEqual(7);
    expect(await getRestarts()).toEqual(before);
  },
);

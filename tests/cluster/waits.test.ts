import { command, workflow } from './harness/namespace.ts';
import { it, modelSpec } from './harness/test.ts';

it('refuses a RunCommand that is sent twice, with or without its wait', async ({ space, serve, expect }) => {
  const { requests } = await serve(({ turn }) =>
    turn < 3 ? { calls: [{ name: 'ask', input: { question: `Question ${turn}?` } }] } : 'done',
  );
  await space.apply(workflow('ask', { ...modelSpec, steps: [{ id: 'a', tools: ['ask'], description: 'Work.' }] }));
  const atWait = (wait: number) =>
    expect.poll(async () => (await space.get('ask')).status).toMatchObject({ steps: [{ wait }] });
  const by = await space.kubectl(['auth', 'whoami', '-o', 'jsonpath={.status.userInfo.username}']);
  async function answer(wait?: number) {
    const made = command(await space.get('ask'), { action: 'Answer', step: 'a', note: 'yes', wait, by });
    const name = (await space.kubectl(['create', '-o', 'name', '-f', '-'], JSON.stringify(made))).trim();
    const status = async () => JSON.parse(await space.kubectl(['get', name, '-o', 'json'])).status;
    await expect.poll(status).toBeDefined();
    return status();
  }

  await atWait(1);
  expect(await answer()).toEqual({ phase: 'Applied' });
  await atWait(2);
  for (const wait of [undefined, 1]) {
    expect(await answer(wait)).toEqual({ phase: 'Refused', message: expect.stringContaining('"wait: 2"') });
  }
  expect(requests).toHaveLength(2);
  expect(await answer(2)).toEqual({ phase: 'Applied' });
  await space.succeeded('ask');
});

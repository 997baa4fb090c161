import { afterAll, beforeAll } from 'vitest';
import { outline, startReceiver } from '../monitoring/otlp-receiver.ts';
import { cluster } from './harness/kubectl.ts';
import { workflow } from './harness/namespace.ts';
import { controllerLogs, replaceLeader, system, upgrade } from './harness/release.ts';
import { createGate, it, modelSpec } from './harness/test.ts';
import { secret } from './harness/tools.ts';

const receiver = await startReceiver(cluster.host);

beforeAll(async () => {
  await system.apply(secret('otlp', { headers: 'x-key=for-the-receiver' }));
  await upgrade(`tracing.endpoint=${receiver.url}`, 'tracing.headersSecret=otlp');
});

afterAll(async () => {
  await upgrade('tracing.endpoint=', 'tracing.headersSecret=');
  await system.kubectl(['delete', 'secret', 'otlp']);
  receiver.close();
});

it("sends one connected trace across a controller's restart, an outage of the receiver and a TTL of 0", async ({
  space,
  serve,
  expect,
}) => {
  const [second, third] = [createGate(), createGate()];
  const model = await serve(async ({ prompt, turn }) => {
    if (prompt.includes('FIRST') && turn === 1) return { calls: [{ name: 'read', input: { path: 'PRIVATE.md' } }] };
    if (prompt.includes('SECOND')) await second.opened;
    if (prompt.includes('THIRD')) await third.opened;
    return 'PRIVATE reply';
  });
  const steps = [
    { id: 'first', description: 'PRIVATE FIRST', tools: ['read'] },
    { id: 'second', dependsOn: ['first'], description: 'PRIVATE SECOND' },
    { id: 'third', dependsOn: ['second'], description: 'PRIVATE THIRD' },
  ];
  await space.apply(workflow('traced', { ...modelSpec, steps, ttlSecondsAfterFinished: 0 }));
  const { uid } = (await space.get('traced')).metadata;
  const spans = () => receiver.spans.filter(({ attributes }) => attributes['skillwave.namespace'] === space.name);
  await expect.poll(() => spans().map(({ name }) => name)).toContain('step first');

  // The run continues without the receiver, and the leader stops before it has sent the second step's spans.
  receiver.status = 503;
  second.open();
  await expect.poll(() => model.requests.some(({ prompt }) => prompt.includes('THIRD'))).toBe(true);
  await expect.poll(() => receiver.refused).toBeGreaterThan(0);
  const workerLog = async () => space.kubectl(['logs', `job/${await space.jobOf('third')}`]);
  for (const log of [workerLog, controllerLogs])
    await expect.poll(log).toMatch(/"run":"traced".*"step":"third","attempt":1/);
  await replaceLeader();
  receiver.status = 200;
  third.open();

  await expect.poll(() => space.names('workflows')).toEqual([]);
  const agent = expect.stringMatching(/^ {4}invoke_agent /);
  const chat = '      chat test-model';
  const first = ['  step first', agent, chat, '      execute_tool read', chat];
  const rest = ['second', 'third'].flatMap((id) => [`  step ${id}`, agent, chat]);
  expect(outline(spans())).toEqual(['invoke_workflow traced', ...first, ...rest]);
  expect(spans().map(({ trace }) => trace)).toEqual(Array(12).fill(uid!.replaceAll('-', '')));
  expect(spans().find(({ parent }) => !parent)?.events).toContain('TookOver');
  expect(spans().find(({ kind }) => kind === 'client')?.attributes['gen_ai.usage.input_tokens']).toBeGreaterThan(0);
  expect(JSON.stringify(spans())).not.toContain('PRIVATE');
  expect(receiver.headers['x-key']).toBe('for-the-receiver');
});

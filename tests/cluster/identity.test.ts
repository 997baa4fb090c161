import { dial, getWorkerIdentity, createToken } from './harness/dial.ts';
import { TestNamespace, workflow } from './harness/namespace.ts';
import { leader, metric } from './harness/release.ts';
import { createGate, it, modelSpec } from './harness/test.ts';

it("refuses and counts a stream that lacks a token, or claims a step that isn't its pod's", async ({
  space,
  serve,
  cli,
  expect,
  onTestFinished,
}) => {
  const reply = createGate();
  const model = await serve(() => reply.opened.then(() => 'genuine'));
  const neighbour = new TestNamespace();
  await neighbour.create();
  onTestFinished(() => neighbour.remove());
  await neighbour.setEnvironment({ OPENAI_BASE_URL: model.url });
  const steps = ['a', 'b'].map((id) => ({ id, description: 'Work.' }));
  await space.apply(workflow('guarded', { ...modelSpec, steps }));
  await neighbour.apply(workflow('guarded', { ...modelSpec, steps: steps.slice(0, 1) }));
  await expect.poll(() => model.requests.length).toBe(3);

  const [a, b, foreign] = await Promise.all([
    getWorkerIdentity(space, 'a'),
    getWorkerIdentity(space, 'b'),
    getWorkerIdentity(neighbour, 'a'),
  ]);
  const controller = await leader();
  const refusals = async () => (await metric(controller, 'skillwave_refusals_total')) ?? 0;
  const before = await refusals();
  const asA = (token?: string) => dial(controller, { settings: a.settings, token });
  const refused = expect.stringMatching(/^(UNAUTHENTICATED|PERMISSION_DENIED)$/);

  expect(await asA(undefined), 'no token').toBe('UNAUTHENTICATED');
  expect(await asA('not-a-token'), 'a made-up token').toBe('UNAUTHENTICATED');
  expect(await asA(await createToken(space, a.binding)), "the API server's audience").toBe('UNAUTHENTICATED');
  expect(await asA(await createToken(space, ['--audience=skillwave'])), 'a token of no pod').toEqual(refused);
  expect(await asA(foreign.token), "another namespace's token").toBe('PERMISSION_DENIED');
  expect(await asA(b.token), "another step's token").toBe('PERMISSION_DENIED');
  const body = { $case: 'result', value: { output: 'forged', skills: undefined, services: {} } } as const;
  const report = { step: 'b', attempt: 1, sequence: 1, warnings: [], calls: [], body };
  expect(await dial(controller, { ...a, report }), 'a report on another step').toEqual({
    $case: 'dismissal',
    value: { reason: 'NotOwner' },
  });
  expect((await refusals()) - before).toBe(7);

  // The right token is accepted, so the rejections above were due to their tokens.
  expect(await asA(a.token)).toMatchObject({ $case: 'assignment' });

  reply.open();
  await space.succeeded('guarded');
  const genuine = { attempts: 1, output: 'genuine' };
  expect(JSON.parse((await cli(['get', 'guarded', '-o', 'json'])).stdout).steps).toMatchObject([genuine, genuine]);
  expect(model.requests).toHaveLength(3);
});

import { expect, it } from 'vitest';
import { stepInPod } from '../../tests/support/step.ts';
import { openMountedCatalog } from '../context/step-context.ts';
import { getReplyText } from '../models/model.ts';
import { resolveEndpoint } from '../models/providers.ts';
import { warmUp, warmUpModelClient, warmUpStep } from './warm-up.ts';

const { signal } = new AbortController();

it.each(['chat', 'anthropic', 'responses'] as const)('warms up a complete call in the %s API', async (api) => {
  const endpoint = { ...resolveEndpoint({ id: 'a', baseUrl: 'http://127.0.0.1:1' }, {}), api };
  expect(getReplyText((await warmUpModelClient(endpoint, signal)).parts)).toBe('ok');
});

it("warms up a step to its result, and sends nothing to the run's model", async () => {
  const { attemptOf, requests } = await stepInPod({});
  const { env, assignment } = attemptOf();
  await warmUp(env, signal);
  const report = await warmUpStep(openMountedCatalog(assignment.step.spec.catalog, env), env, signal);
  expect([report?.body?.$case, requests]).toEqual(['result', []]);
});

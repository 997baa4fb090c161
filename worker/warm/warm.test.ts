import { expect, it } from 'vitest';
import { stepInPod } from '../../tests/support/step.ts';
import { mountedCatalog } from '../agent/mounted-catalog.ts';
import { resolveEndpoint } from '../models/endpoint.ts';
import { textOf } from '../models/model.ts';
import { rehearseCall } from './call.ts';
import { rehearseStep } from './step.ts';
import { warmUp } from './warm.ts';

const { signal } = new AbortController();

it.each(['chat', 'anthropic', 'responses'] as const)('rehearses a whole call in the protocol %s', async (api) => {
  const endpoint = { ...resolveEndpoint({ id: 'a', baseUrl: 'http://127.0.0.1:1' }, {}), api };
  expect(textOf((await rehearseCall(endpoint, signal)).parts)).toBe('ok');
});

it("rehearses a step to its result, and sends nothing to the run's model", async () => {
  const { attemptOf, requests } = await stepInPod({});
  const { env, assignment } = attemptOf();
  await warmUp(env, signal);
  const report = await rehearseStep(mountedCatalog(assignment.step.spec.catalog, env), env, signal);
  expect([report?.body?.$case, requests]).toEqual(['result', []]);
});

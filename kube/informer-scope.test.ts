import { pino } from 'pino';
import { expect, it } from 'vitest';
import { systemClock } from '../core/clock.ts';
import { answer, scriptedApi } from '../tests/support/api-server.ts';
import { Informer, startInNamespaces } from './informer.ts';
import { builtinKinds } from './objects.ts';

it('starts without a namespace that is forbidden, which joins in order once it is allowed', async () => {
  let allowed = false;
  const listed: string[] = [];
  const { api, signal } = await scriptedApi(({ url }, response) => {
    const [namespace, plural] = url.pathname.split('/').slice(-2);
    if (url.searchParams.has('watch')) return undefined;
    if (namespace === 'late' && plural === 'pods' && !allowed) return answer(response, 403);
    listed.push(`${namespace} ${plural}`);
    return answer(response, 200, {
      metadata: { resourceVersion: '1' },
      items: [{ metadata: { name: 'a', namespace } }],
    });
  });
  const context = { api, clock: systemClock, logger: pino({ enabled: false }) };
  const options = { indexBy: () => '', onChange() {} };
  const pods = new Informer(context, builtinKinds.pods, options);
  const jobs = new Informer(context, builtinKinds.jobs, options);

  await startInNamespaces(['team', 'late'], [[pods], [jobs]], signal);
  expect(listed).toEqual(['team pods', 'team jobs']);

  allowed = true;
  await expect
    .poll(() => jobs.byIndex('').map(({ metadata }) => metadata.namespace), { timeout: 20_000 })
    .toEqual(['team', 'late']);
  expect(listed.slice(2)).toEqual(['late pods', 'late jobs']);
});

import { expect, it } from 'vitest';
import { systemClock } from '../../core/clock.ts';
import { QUOTA } from '../../core/run/report.ts';
import { answer, droppingApi, scriptedApi } from '../../tests/support/api-server.ts';
import { started, step } from '../../tests/support/run.ts';
import type { Sighting } from '../engine/decision.ts';
import type { Api } from '../kubernetes/api.ts';
import { Collection } from '../kubernetes/collection.ts';
import { Mirror } from '../kubernetes/mirror.ts';
import { jobName } from '../kubernetes/names.ts';
import { kinds } from '../kubernetes/objects.ts';
import { JobLauncher } from './jobs.ts';

const run = { namespace: 'team', name: 'review', uid: 'uid' };

/** Orders worker 1, as a controller does whose watches have seen nothing. */
function launch({ api, signal }: { api: Api; signal: AbortSignal }, instance?: string) {
  const unwatched = { groupOf: () => '', changed() {}, onFault() {} };
  const jobs = new Collection(api, kinds.jobs, run.namespace);
  const launcher = new JobLauncher({
    run,
    template: {
      image: 'skillwave',
      pullPolicy: 'Never',
      pullSecrets: [],
      resources: {},
      toolResources: {},
      profiles: new Map(),
      controller: { address: 'controller:1', serverName: 'controller', ca: '' },
    },
    jobs,
    mirrors: { jobs: new Mirror(jobs, unwatched), pods: new Mirror(new Collection(api, kinds.pods), unwatched) },
    clock: systemClock,
    signal,
    onFault() {},
  });
  const sightings: Sighting[] = [];
  const sighted = (sighting: Sighting) => void sightings.push(sighting);
  launcher.launch({ worker: 1, step: step('a'), attempt: 1, pin: started([]).pin, instance, sighted });
  return { launcher, sightings };
}

const patiently = { timeout: 20_000 };

it('makes one Job where a create succeeds and drops its connection, and where a new controller orders it again', async () => {
  const server = await droppingApi();
  const { sightings } = launch(server);
  await expect.poll(() => server.creates.length, patiently).toBe(2);
  launch(server);
  await expect.poll(() => server.creates.length, patiently).toBe(3);
  expect([[...server.objects.keys()], sightings]).toEqual([[jobName(run, 1)], []]);
});

it('reports a full quota once, and tries until there is room', async () => {
  let creates = 0;
  const server = await scriptedApi((_, response) =>
    ++creates < 3 ? answer(response, 403, { message: 'exceeded quota: jobs' }) : answer(response, 201),
  );
  const { sightings } = launch(server);
  await expect.poll(() => creates, patiently).toBe(3);
  expect(sightings).toMatchObject([{ state: 'heldUp', cause: { reason: QUOTA } }]);
});

it('reports an assigned pod that is gone as lost', async () => {
  const { launcher, sightings } = launch(await droppingApi(), 'pod-uid');
  launcher.look();
  launcher.look();
  expect(sightings).toMatchObject([{ state: 'lost', cause: { reason: 'PodDeleted' } }]);
});

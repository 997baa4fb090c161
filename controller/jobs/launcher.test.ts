import type { ServerResponse } from 'node:http';
import { pino } from 'pino';
import { expect, it, vi } from 'vitest';
import { buildJobName, labelKeys } from '../../core/api/labels.ts';
import { systemClock as clock } from '../../core/clock.ts';
import type { LaunchRequest, WorkerStatus } from '../../engine/launcher.ts';
import { builtinKinds } from '../../kube/objects.ts';
import { ResourceClient } from '../../kube/resource-client.ts';
import { answer, scriptedApi } from '../../tests/support/api-server.ts';
import { started, step } from '../../tests/support/run.ts';
import { template } from '../../tests/support/worker-template.ts';
import { JOB_NAME_LABEL, JobInformers } from './informers.ts';
import { JobLauncher } from './launcher.ts';

const run = { namespace: 'team', name: 'review', uid: 'uid' };

const patiently = { timeout: 20_000 };

/** A server that stores Jobs and creates no pods. `intercept` may answer a create, and `store` stores its Job. */
async function cluster(pods = 9, intercept?: (response: ServerResponse, store: () => void) => unknown) {
  const jobs = new Map<string, { metadata: { name: string; uid: string } }>();
  const calls: string[] = [];
  /** Pods that a list returns, but that no watch has delivered. */
  const unwatchedPods: object[] = [];
  const watches: { of: string; response: ServerResponse }[] = [];
  let version = 1;
  function emit(what: string, type: string, object: { metadata: object }) {
    const metadata = { namespace: 'team', ...object.metadata, resourceVersion: String(++version) };
    const line = `${JSON.stringify({ type, object: { ...object, metadata } })}\n`;
    for (const { of, response } of watches) if (of.includes(what)) response.write(line);
  }
  const { api, signal } = await scriptedApi(({ method, url, body }, response) => {
    const last = url.pathname.split('/').at(-1)!;
    if (url.searchParams.has('watch')) return watches.push({ of: url.href, response });
    if (method === 'GET')
      return answer(response, 200, {
        metadata: { resourceVersion: '1' },
        items: last === 'jobs' ? [...jobs.values()] : last === 'pods' ? unwatchedPods : [],
      });
    const name = method === 'POST' ? body.metadata.name : last;
    calls.push(`${method} ${name.split('-').at(-1)}`);
    const old = jobs.get(name);
    if (method === 'DELETE') {
      if (old && jobs.delete(name)) emit('/jobs', 'DELETED', old);
      return answer(response, old ? 200 : 404);
    }
    if (old) return answer(response, 409, { reason: 'AlreadyExists' });
    const job = { metadata: { ...body.metadata, namespace: 'team', uid: `job-${version}` } };
    const store = () => emit('/jobs', 'ADDED', jobs.set(name, job).get(name)!);
    if (intercept?.(response, store)) return undefined;
    store();
    return answer(response, 201);
  });

  async function startLauncher() {
    const jobInformers = new JobInformers({
      api,
      clock,
      limits: { pods, podsPerNamespace: pods },
      onOrphanJob() {},
      logger: pino({ enabled: false }),
    });
    const before = watches.length;
    await jobInformers.start(signal);
    await vi.waitUntil(() => watches.length === before + 4, 20_000);
    const collection = new ResourceClient(api, builtinKinds.jobs, run.namespace);
    const launcher = new JobLauncher({
      run,
      template,
      jobs: collection,
      jobInformers,
      clock,
      signal,
      onError() {},
    });
    /** Returns the worker's statuses, each as its state and reason. */
    function launch(worker: number, more: Partial<LaunchRequest> = {}) {
      const seen: string[] = [];
      const sighted = (each: WorkerStatus) =>
        void seen.push('cause' in each ? `${each.state} ${each.cause.reason}` : each.state);
      launcher.launch({
        worker,
        step: step('a'),
        attempt: 1,
        prewarmed: false,
        pin: started([]).pin,
        onStatus: sighted,
        ...more,
      });
      return seen;
    }
    return { launcher, launch };
  }

  function pod(worker: number, status: object, metadata: object = {}) {
    const own = { name: `pod-${worker}`, uid: `pod-${worker}` };
    const marks = { [labelKeys.run]: run.uid, [JOB_NAME_LABEL]: buildJobName(run, worker) };
    emit('/pods', 'MODIFIED', { metadata: { ...own, labels: marks, ...metadata }, status } as { metadata: object });
  }
  function event(reason: string, involvedObject: object, message: string) {
    emit(reason, 'ADDED', { metadata: { name: `event-${version}` }, involvedObject, message } as { metadata: object });
  }
  const refusePod = (worker: number, message: string) =>
    event('FailedCreate', jobs.get(buildJobName(run, worker))!.metadata, message);
  return { jobs, calls, unwatchedPods, pod, event, refusePod, startLauncher, ...(await startLauncher()) };
}

const running = { containerStatuses: [{ name: 'worker', state: { running: {} } }] };
const noNode = { conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable' }] };
const fullQuota = { message: 'exceeded quota: jobs' };

it('creates one Job if a create succeeds and drops its connection, and if a new controller launches it again', async () => {
  const { jobs, calls, launch, startLauncher } = await cluster(9, (response, store) => [store(), response.destroy()]);
  const first = launch(1);
  await expect.poll(() => first, patiently).toEqual(['starting']);
  const next = await startLauncher();
  expect(next.launch(1)).toEqual(['starting']);
  next.launch(2);
  await expect.poll(() => calls, patiently).toContain('POST 2');
  expect([...jobs.keys()]).toEqual([buildJobName(run, 1), buildJobName(run, 2)]);
});

it("retries a conflict on a quota's count, which has the same status as AlreadyExists", async () => {
  let creates = 0;
  const { jobs, launch } = await cluster(
    9,
    (response) => ++creates < 2 && answer(response, 409, { reason: 'Conflict' }),
  );
  launch(1);
  await expect.poll(() => jobs.size, patiently).toBe(1);
});

it('reports a full Job quota once, and retries until it is admitted', async () => {
  let creates = 0;
  const { jobs, pod, launch } = await cluster(9, (response) => ++creates < 3 && answer(response, 403, fullQuota));
  const seen = launch(1);
  await expect.poll(() => jobs.size, patiently).toBe(1);
  pod(1, running);
  await expect.poll(() => seen, patiently).toEqual(['blocked QuotaExceeded', 'running']);
});

it('deletes a Job whose pod a quota rejects, and creates it again', async () => {
  const { calls, pod, refusePod, launch } = await cluster();
  const seen = launch(1);
  await expect.poll(() => seen, patiently).toEqual(['starting']);
  refusePod(1, 'Error creating: pods "p" is forbidden: exceeded quota: pods');
  await expect.poll(() => calls, patiently).toEqual(['POST 1', 'DELETE 1', 'POST 1']);
  pod(1, running);
  await expect.poll(() => seen, patiently).toEqual(['starting', 'blocked QuotaExceeded', 'running']);
});

it('reports any other rejection of a pod, and a missing volume', async () => {
  const { calls, pod, event, refusePod, launch } = await cluster();
  const seen = launch(1);
  await expect.poll(() => seen, patiently).toEqual(['starting']);
  refusePod(1, 'Error creating: pods "p" is forbidden: violates PodSecurity');
  await expect.poll(() => seen.at(-1), patiently).toBe('blocked PodRefused');
  pod(1, {});
  await expect.poll(() => seen.at(-1), patiently).toBe('starting');
  event('FailedMount', { name: 'pod-1', uid: 'pod-1' }, 'secret "keys" not found');
  await expect.poll(() => seen.at(-1), patiently).toBe('blocked FailedMount');
  expect(calls).toEqual(['POST 1']);
});

it('reports an assigned pod that is gone as lost, and creates no Job for it', async () => {
  const { calls, launch } = await cluster();
  const seen = launch(1, { instance: 'pod-uid' });
  await expect.poll(() => seen, patiently).toEqual(['lost PodDeleted']);
  launch(2);
  await expect.poll(() => calls, patiently).toEqual(['POST 2']);
});

it('does not report an assigned pod as lost while the informer lags behind the API server', async () => {
  const { unwatchedPods, pod, launch } = await cluster();
  unwatchedPods.push({ metadata: { name: 'pod-1', uid: 'pod-1' } });
  const [lagging, gone] = [launch(1, { instance: 'pod-1' }), launch(2, { instance: 'pod-2' })];
  await expect.poll(() => gone, patiently).toEqual(['lost PodDeleted']);
  pod(1, running);
  await expect.poll(() => lagging, patiently).toEqual(['running']);
});

it("follows a Job's second pod once the first has been dismissed", async () => {
  const { pod, launch } = await cluster();
  const dismissed = { containerStatuses: [{ name: 'worker', state: { terminated: { exitCode: 0 } } }] };
  const twin = { name: 'twin', uid: 'twin' };
  const seen = launch(1);
  await expect.poll(() => seen, patiently).toEqual(['starting']);
  pod(1, running);
  pod(1, running, twin);
  pod(1, dismissed);
  pod(1, running, { ...twin, deletionTimestamp: new Date().toISOString() });
  await expect.poll(() => seen, patiently).toEqual(['starting', 'running', 'lost PodDeleted']);
});

it("holds a stopped worker's slot until its pod has ended", async () => {
  const { calls, pod, launcher, launch } = await cluster(1);
  const [first, second] = [launch(1), launch(2)];
  await expect.poll(() => first, patiently).toEqual(['starting']);
  pod(1, running);
  await expect.poll(() => [first.at(-1), second], patiently).toEqual(['running', ['blocked QuotaExceeded']]);
  launcher.stop(1);
  await expect.poll(() => launcher.manages(1), patiently).toBe(false);
  const third = launch(3);
  await expect.poll(() => third, patiently).toEqual(['blocked QuotaExceeded']);
  expect(calls).not.toContain('POST 2');
  pod(1, { phase: 'Succeeded' });
  await expect.poll(() => second, patiently).toEqual(['blocked QuotaExceeded', 'starting']);
  expect(calls).not.toContain('POST 3');
});

it('frees the slot of a pod that is stuck terminating on a lost node', async () => {
  const { calls, pod, launcher, launch } = await cluster(1);
  const [first] = [launch(1), launch(2)];
  await expect.poll(() => first, patiently).toEqual(['starting']);
  pod(1, running, { deletionTimestamp: new Date(Date.now() - 29_000).toISOString() });
  await expect.poll(() => first.at(-1), patiently).toBe('lost PodDeleted');
  launcher.stop(1);
  await expect.poll(() => calls, patiently).toEqual(['POST 1', 'DELETE 1', 'POST 2']);
});

it('deletes the Job of a worker that is stopped while the Job is being created', async () => {
  const held: (() => unknown)[] = [];
  const { jobs, calls, launcher, launch } = await cluster(9, (response, store) =>
    held.push(() => [store(), answer(response, 201)]),
  );
  launch(1);
  await expect.poll(() => held, patiently).toHaveLength(1);
  launcher.stop(1);
  held[0]!();
  await expect.poll(() => calls, patiently).toEqual(['POST 1', 'DELETE 1']);
  expect(jobs.size).toBe(0);
});

it('displaces a prewarmed worker for an unschedulable pod, and keeps its Job until the log releases it', async () => {
  const { jobs, pod, launcher, launch } = await cluster();
  const [prewarmed] = [launch(1, { prewarmed: true }), launch(2)];
  await expect.poll(() => jobs.size, patiently).toBe(2);
  pod(1, running);
  pod(2, noNode);
  await expect.poll(() => prewarmed.at(-1), patiently).toBe('lost Unschedulable');
  // A commit in flight has assigned it its step.
  launcher.markNeeded(1);
  expect([prewarmed.at(-1), jobs.size]).toEqual(['running', 2]);
});

it('gives up a prewarmed worker at the first rejection of its Job or its pod', async () => {
  let creates = 0;
  const { calls, refusePod, launch } = await cluster(
    9,
    (response) => ++creates < 2 && answer(response, 403, fullQuota),
  );
  const first = launch(1, { prewarmed: true });
  await expect.poll(() => first, patiently).toEqual(['lost QuotaExceeded']);
  const second = launch(2, { prewarmed: true });
  await expect.poll(() => second, patiently).toEqual(['starting']);
  refusePod(2, 'violates PodSecurity');
  await expect.poll(() => second.at(-1), patiently).toBe('lost PodRefused');
  expect(calls).toEqual(['POST 1', 'POST 2']);
});

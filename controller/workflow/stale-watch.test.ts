import type { ServerResponse } from 'node:http';
import { pino } from 'pino';
import { expect, it } from 'vitest';
import { buildJobName, labelKeys } from '../../core/api/labels.ts';
import { systemClock } from '../../core/clock.ts';
import type { RunEvent } from '../../core/run/events.ts';
import { answer, scriptedApi } from '../../tests/support/api-server.ts';
import { launched, started, step, succeeded } from '../../tests/support/run.ts';
import { JOB_NAME_LABEL } from '../jobs/informers.ts';
import { startLeader } from '../leader.ts';
import { ControllerMetrics } from '../metrics/metrics.ts';

const run = { namespace: 'team', name: 'review', uid: 'uid' };
const patiently = { timeout: 30_000 };

function failedPod(worker: number) {
  const name = buildJobName(run, worker);
  const ofRun = { [labelKeys.run]: run.uid, [labelKeys.worker]: String(worker), [JOB_NAME_LABEL]: name };
  return {
    metadata: { name, namespace: run.namespace, uid: `pod-${worker}`, labels: ofRun },
    status: { phase: 'Failed' },
  };
}

it('neither fails nor starts again a finished step whose old objects come back after a 410', async () => {
  const entries = [started([step('a'), step('b')]), launched('a', 1), succeeded('a'), launched('b', 2)];
  const record = JSON.stringify({ version: 3, sequence: 1, writer: 'earlier', at: Date.now(), events: entries });
  const lists: Record<string, object[]> = {
    workflows: [{ metadata: { ...run, resourceVersion: '9' } }],
    runrecords: [{ spec: { sequence: 1, record } }],
  };
  const watches = new Map<string, ServerResponse>();
  const committed: RunEvent[] = [];
  const jobs = new Set<string>();
  const { api, signal } = await scriptedApi(({ method, url, body }, response) => {
    const name = url.pathname.split('/').at(-1)!;
    if (url.searchParams.has('watch')) return watches.set(name, response);
    if (name.startsWith('uid-')) return answer(response, 404);
    if (method === 'POST' && name === 'jobs') jobs.add(body.metadata.name);
    if (method === 'POST' && name === 'runrecords') committed.push(...JSON.parse(Object(body).spec.record).events);
    return answer(response, 200, { metadata: { resourceVersion: '1' }, items: lists[name] });
  });
  const controller = { address: 'controller:1', serverName: 'controller', ca: '' };
  const pods = { image: 'skillwave', pullPolicy: 'Never', pullSecrets: [], resources: {}, toolResources: {} };
  await startLeader(
    {
      api,
      template: { ...pods, profiles: new Map(), controller },
      storage: { runBytes: Infinity, installBytes: Infinity, checkpointRetentionMs: Infinity },
      clock: systemClock,
      namespace: 'system',
      user: 'controller',
      watchNamespaces: [],
      limits: { pods: 9, podsPerNamespace: 9 },
      metrics: new ControllerMetrics(),
      logger: pino({ enabled: false }),
      statusOutput: true,
    },
    signal,
  );
  await expect.poll(() => jobs.size === 1 && watches.has('pods') && watches.has('workflows'), patiently).toBe(true);

  // The second pod's failure is real. Its retry shows that the controller has acted on this list.
  lists.pods = [failedPod(1), failedPod(2)];
  lists.workflows = [{ metadata: { ...run, resourceVersion: '1' }, status: { phase: 'Pending' } }];
  for (const kind of ['workflows', 'pods']) answer(watches.get(kind)!, 410);
  await expect.poll(() => jobs.has(buildJobName(run, 3)), patiently).toBe(true);

  expect(committed).toMatchObject([
    { kind: 'LeaderChanged' },
    { kind: 'Failed', step: 'b' },
    { kind: 'Launched', step: 'b' },
  ]);
  expect(jobs).not.toContain(buildJobName(run, 1));
});

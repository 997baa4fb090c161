// Leader handovers, on an API server that stores records, statuses and annotations.
import { once, setMaxListeners } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { pino } from 'pino';
import { expect, it, onTestFinished } from 'vitest';
import type { WorkflowObject } from '../../core/api/crds/kinds.ts';
import { systemClock as clock } from '../../core/clock.ts';
import type { RunEvent } from '../../core/run/events.ts';
import { answer, scriptedApi } from '../../tests/support/api-server.ts';
import { launched, started, step, succeeded } from '../../tests/support/run.ts';
import { template } from '../../tests/support/worker-template.ts';
import type { ControllerCrash } from '../crashes/activity.ts';
import { startLeader } from '../leader.ts';
import { ControllerMetrics } from '../metrics/metrics.ts';
import { WebhookSender } from '../notify/webhook.ts';
import type { ReplicaContext } from './context.ts';

const buildRecord = (sequence: number, events: object[], version = 3) =>
  JSON.stringify({ version, sequence, writer: 'earlier', at: Date.now(), events });
const running = () => [buildRecord(1, [started([step('a')])])];

/** A run's name is also its UID. Watches deliver nothing, so a leader knows only what it lists. */
async function cluster(logs: Record<string, string[]>, statuses: Record<string, object> = {}) {
  const workflows = Object.fromEntries(
    Object.keys(logs).map((name) => {
      const metadata = { namespace: 'team', name, uid: name, resourceVersion: '1', annotations: {} };
      return [name, { metadata, status: statuses[name] ?? { phase: 'Running' } } as WorkflowObject];
    }),
  );
  const seen = { opened: [] as string[], writes: [] as string[], events: [] as string[], commands: [] as object[] };
  const { api, signal } = await scriptedApi(({ method, url, body: sent }, response) => {
    const body = Object(sent);
    const [plural = '', name = '', part] = url.pathname
      .replace(/^\/apis?(\/[\w.]+)?\/v\w+(\/namespaces\/\w+)?\//, '')
      .split('/');
    if (url.searchParams.has('watch')) return;
    if (method === 'GET' && name) return answer(response, 404);
    if (method === 'POST' && plural === 'events')
      seen.events.push(`${body.involvedObject.name} ${body.reason}: ${body.message}`);
    else if (method !== 'GET') seen.writes.push(`${method} ${plural} ${name}`);
    if (method === 'POST' && plural === 'runrecords') logs[body.spec.runUid]!.push(body.spec.record);
    if (method === 'PATCH' && plural === 'workflows' && part) workflows[name]!.status = body[1].value;
    if (method === 'PATCH' && plural === 'workflows' && !part)
      Object.assign(workflows[name]!.metadata.annotations!, body.metadata.annotations);
    const run = plural === 'runrecords' && url.searchParams.get('labelSelector')?.split('=')[1];
    if (run) seen.opened.push(run);
    const records = run ? logs[run]!.map((record, index) => ({ spec: { sequence: index + 1, record } })) : undefined;
    const items = records ?? { workflows: Object.values(workflows), runcommands: seen.commands }[plural];
    answer(response, 200, { metadata: { resourceVersion: '1' }, items });
  });
  let leading = new AbortController();
  /** Stops the previous leader abruptly, and starts another. */
  function takeOver(more: Partial<ReplicaContext> = {}) {
    leading.abort();
    leading = new AbortController();
    seen.opened.length = 0;
    const ending = AbortSignal.any([signal, leading.signal]);
    setMaxListeners(0, ending);
    const install = {
      namespace: 'system',
      user: 'controller',
      watchNamespaces: [],
      limits: { pods: 9, podsPerNamespace: 9 },
    };
    const storage = { runBytes: Infinity, installBytes: Infinity, checkpointRetentionMs: 600_000 };
    const observing = { metrics: new ControllerMetrics(), logger: pino({ enabled: false }), statusOutput: true };
    return startLeader({ api, clock, template, storage, ...install, ...observing, ...more }, ending);
  }
  const after = (...crashes: ControllerCrash[]) => takeOver({ findCrashes: async () => crashes });
  return { workflows, seen, takeOver, after };
}

let crashedAt = Date.now() - 60_000;
const crash = (runs: string[], alone = runs.length === 1): ControllerCrash => ({
  at: ++crashedAt,
  description: 'ran out of memory',
  runs,
  alone,
});

it('opens the suspects of a crash one at a time, quarantines only the one that crashes alone, and resumes it on a retry', async () => {
  const { workflows, seen, after } = await cluster({ other: running(), bad: running(), good: running() });
  const first = crash(['bad', 'good']);
  await after(first);
  await expect.poll(() => seen.opened).toContain('bad');
  expect(seen.opened).toEqual(['good', 'bad']);

  const second = crash(['bad']);
  await after(first, second);
  await expect.poll(() => seen.opened.toSorted()).toEqual(['good', 'other']);
  await expect.poll(() => workflows.bad!.status).toMatchObject({ phase: 'Blocked', reason: 'ControllerCrashed' });
  await expect.poll(() => seen.events.join()).toContain('bad ControllerCrashed');

  const metadata = { namespace: 'team', name: 'again', uid: 'again', creationTimestamp: '' };
  seen.commands.push({ metadata, spec: { workflow: 'bad', runUid: 'bad', action: 'Retry' } });
  await after(first, second);
  await expect.poll(() => seen.writes).toContain('PATCH runcommands again');
  await expect.poll(() => workflows.bad!.status?.phase).toBe('Running');
});

it('logs a quarantine when it begins, and not on later reconciles', async () => {
  const { takeOver } = await cluster({ bad: running() });
  const lines: string[] = [];
  const logger = pino({}, { write: (line) => lines.push(line) });
  const crashes = [crash(['bad']), crash(['bad'])];
  await takeOver({ logger, findCrashes: async () => crashes });
  await expect.poll(() => lines.join()).toContain('quarantined');
  const reconciler = await takeOver();
  expect(await reconciler.reconcile('team/bad')).toEqual({ kind: 'done' });
});

it('quarantines no run for crashes that it shared with others, or for one crash that is seen twice', async () => {
  const { workflows, seen, after } = await cluster({ a: running(), b: running(), c: running() });
  const single = crash(['c']);
  await after(single, crash(['a', 'b']));
  await after(single, crash(['a', 'b']));
  await after(single);
  await expect.poll(() => seen.opened.toSorted()).toEqual(['a', 'b', 'c']);
  expect(JSON.stringify(workflows)).not.toContain('ControllerCrashed');
});

it("leaves a newer release's runs untouched, even past their expiry and TTL, and reports that", async () => {
  const newer = () => [...running(), buildRecord(2, [], 99)];
  const past = new Date(Date.now() - 3_600_000).toISOString();
  const { seen, takeOver } = await cluster(
    { open: newer(), due: newer(), old: newer() },
    {
      due: { phase: 'Failed', completionTime: past, storage: { bytes: 1, deleteAfter: past } },
      old: { phase: 'Succeeded', completionTime: past, storage: { bytes: 1 } },
    },
  );
  await takeOver();
  await expect
    .poll(() => seen.events.toSorted())
    .toEqual(
      ['due', 'old', 'open'].map((run) => expect.stringMatching(`^${run} NewerRelease.*written by a newer release`)),
    );
  expect(seen.writes).toEqual([]);
});

it('has the next leader, and no later one, deliver the end of a run that the previous leader did not', async () => {
  const state = { status: 503, tries: 0, delivered: [] as string[] };
  const server = createServer((request, response) => {
    void json(request).then((body) => {
      state.tries++;
      if (state.status === 200) state.delivered.push(Object(body).text);
      response.writeHead(state.status).end();
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const webhook = new WebhookSender({ url, clock, onDropped() {} });
  const entries: RunEvent[] = [started([step('a')]), launched('a', 1), succeeded('a')];
  const { workflows, seen, takeOver } = await cluster({ review: [buildRecord(1, entries)] });

  await takeOver({ webhook });
  await expect.poll(() => [workflows.review!.status?.phase, state.tries > 0]).toEqual(['Succeeded', true]);
  await takeOver();
  await webhook.idle();
  state.status = 200;
  await takeOver({ webhook });
  await expect.poll(() => state.delivered).toEqual([expect.stringContaining('team/review has succeeded')]);
  await webhook.idle();

  await takeOver({ webhook });
  // It is read once for the webhook, and then opened.
  await expect.poll(() => seen.opened.length).toBeGreaterThanOrEqual(2);
  await webhook.idle();
  expect(state.delivered).toHaveLength(1);
});

it('opens no run while its Lease may have passed to another replica', async () => {
  const { seen, takeOver } = await cluster({ review: running() });
  let holds = false;
  const reconciler = await takeOver({ holdsLease: () => holds });
  await reconciler.reconcile('team/review');
  expect(seen.opened).toEqual([]);
  holds = true;
  await expect.poll(() => seen.opened).toEqual(['review']);
});

import { untilTime } from '../support/real-time.ts';
import { describe } from 'vitest';
import { template } from './harness/namespace.ts';
import type { LiveWorkflow, TestNamespace } from './harness/namespace.ts';
import { controllers, release, waitForControllers, system } from './harness/release.ts';
import { it } from './harness/test.ts';

/** Its runs need no pod. */
const waiting = { steps: [{ id: 'gate', approval: 'Go?' }] };
const instant = { steps: [{ id: 'gate', approval: 'Go?', when: 'false' }] };

const scale = (replicas: number) => system.kubectl(['scale', `deployment/${release.name}`, `--replicas=${replicas}`]);
const runsIn = (space: TestNamespace) => space.list<LiveWorkflow>('workflows');

it('after an outage, only the latest missed time gets a run, and it never gets a second', async ({
  space,
  expect,
  onTestFinished,
}) => {
  onTestFinished(() => scale(2).then(waitForControllers));
  await scale(0);
  await expect.poll(controllers).toEqual([]);
  // Three schedule times, a second apart and within one minute, that don't recur until tomorrow.
  let first = Math.ceil(Date.now() / 1000) * 1000 + 10_000;
  while (new Date(first).getUTCSeconds() > 57) first += 1000;
  const [date, last] = [new Date(first), new Date(first + 2000).toISOString().replace('.000', '')];
  const cron = `${date.getUTCSeconds()}-${date.getUTCSeconds() + 2} ${date.getUTCMinutes()} ${date.getUTCHours()} * * *`;
  await space.apply(template('nightly', { ...instant, schedule: { cron, concurrencyPolicy: 'Allow' } }));
  await untilTime(first + 2000);
  await scale(2);

  const status = { lastScheduleTime: last, missed: 2, reason: 'TimesMissed', active: [] };
  await expect.poll(() => space.templateStatus('nightly')).toMatchObject(status);
  const runs = await runsIn(space);
  expect(runs).toMatchObject([
    { metadata: { annotations: { 'skillwave.dev/scheduled-at': last } }, status: { phase: 'Succeeded' } },
  ]);

  // What a deposed leader would create once the run is deleted.
  const { name = '', labels, annotations } = runs[0]!.metadata;
  await space.kubectl(['delete', 'workflow', name]);
  await space.apply({ ...runs[0], metadata: { name, labels, annotations }, status: undefined });
  expect(await space.finished(name)).toMatchObject({ phase: 'Cancelled', reason: 'Superseded', progress: '0/0' });
  expect(await space.templateStatus('nightly')).toMatchObject(status);
});

describe.concurrent('a schedule', () => {
  it('keeps as many finished runs as its history limit, under a name of 253 characters too', async ({
    space,
    expect,
  }) => {
    const name = 'n'.repeat(253);
    const every = (cron: string) =>
      template(name, { ...instant, schedule: { cron, concurrencyPolicy: 'Allow', historyLimit: 2 } });
    await space.apply(every('* * * * * *'));
    await expect
      .poll(async () => (await space.events()).filter((event) => event.startsWith('Scheduled')).length)
      .toBeGreaterThan(3);
    await space.apply(every('0 0 29 2 *'));
    await expect.poll(() => space.templateStatus(name)).toMatchObject({ observedGeneration: 2, active: [] });
    await expect.poll(() => runsIn(space)).toHaveLength(2);
    // A Workflow that was created just as the schedule was edited is superseded, and doesn't count as the last run.
    const started = (await runsIn(space)).filter(({ status }) => status?.reason !== 'Superseded');
    expect(started.at(-1)).toMatchObject({ metadata: { name: (await space.templateStatus(name))?.lastRun } });
  });

  it('cancels the unfinished run under Replace', async ({ space, expect }) => {
    await space.apply(
      template('fresh', { ...waiting, schedule: { cron: '*/3 * * * * *', concurrencyPolicy: 'Replace' } }),
    );
    await expect
      .poll(async () => (await runsIn(space))[0]?.status)
      .toMatchObject({
        phase: 'Cancelled',
        message: expect.stringMatching(/by system:serviceaccount:.*the schedule replaced it with "fresh-\d{8}-\d{6}"/),
      });
  });

  it('reports an invalid time zone, and uses the zone once it is fixed', async ({ space, expect }) => {
    const inZone = (timeZone: string) => template('zoned', { ...instant, schedule: { cron: '0 0 29 2 *', timeZone } });
    await space.apply(inZone('Asia/Tokio'));
    await expect
      .poll(() => space.templateStatus('zoned'))
      .toMatchObject({ reason: 'InvalidTemplate', message: expect.stringContaining('Asia/Tokyo') });
    await space.apply(inZone('Asia/Tokyo'));
    await expect.poll(() => space.kubectl(['get', 'swft'])).toMatch(/Asia\/Tokyo.*-02-28T15:00:00Z/);
    expect(await space.templateStatus('zoned')).not.toHaveProperty('reason');
  });
});

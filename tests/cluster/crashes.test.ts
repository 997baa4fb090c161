import { gzipSync } from 'node:zlib';
import { MiB } from '../../core/limits.ts';
import { computeBlobName } from '../../core/run/payload.ts';
import { startGatedModel, task } from './harness/gated-model.ts';
import { workflow } from './harness/namespace.ts';
import { controllers, install, leader, system } from './harness/release.ts';
import { getRunStatus } from './harness/storage.ts';
import { it, modelSpec } from './harness/test.ts';

/** A record and its blob, which is within the limit for one and takes gigabytes once it is parsed. */
function hugeRecord(runUid: string, sequence: number) {
  const entries = Buffer.from(`[${'[[]],'.repeat(20 * MiB)}[]]`);
  const blob = computeBlobName(entries);
  const record = JSON.stringify({
    version: 3,
    sequence,
    writer: 'test',
    at: 0,
    events: { blob, bytes: entries.length, start: '[' },
  });
  const object = (kind: string, name: string, spec: object) => ({
    apiVersion: 'skillwave.dev/v1alpha1',
    kind,
    metadata: { name: `${runUid}-${name}`, labels: { 'skillwave.dev/run': runUid } },
    spec: { runUid, ...spec },
  });
  return [
    object('RunBlob', `${blob}-0`, { pieces: 1, data: gzipSync(entries).toString('base64') }),
    object('RunRecord', String(sequence).padStart(6, '0'), { sequence, record }),
  ];
}

it(
  'quarantines a run that crashes the controller twice, continues the others, and resumes it on retry',
  { timeout: 900_000 },
  async ({ space, serve, cli, expect, onTestFinished }) => {
    onTestFinished(install, 240_000);
    const model = await startGatedModel(serve);
    const gated = { steps: [{ id: 'gate', approval: 'Go?' }] };
    await space.apply(
      workflow('guilty', gated),
      workflow('waiting', gated),
      workflow('working', { ...modelSpec, steps: [task('a'), task('b', 'a')] }),
    );
    await expect.poll(() => model.asked).toEqual(['a']);
    await expect.poll(() => getRunStatus(space, 'guilty')).toMatchObject({ reason: 'AwaitingApproval' });
    const uid = (await space.get('guilty')).metadata.uid!;
    const objects = hugeRecord(uid, (await space.names('runrecords', `skillwave.dev/run=${uid}`)).length + 1);
    const manifests = objects.map((object) => JSON.stringify(object)).join('\n');
    await space.kubectl(['create', '-f', '-'], manifests);

    await system.kubectl(['delete', 'pod', await leader(), '--wait=false']);
    await expect
      .poll(() => getRunStatus(space, 'guilty'), { timeout: 600_000 })
      .toMatchObject({
        phase: 'Blocked',
        reason: 'ControllerCrashed',
        message: expect.stringContaining('skillwave retry guilty'),
      });
    model.answerAll();
    await space.succeeded('working');
    expect(model.asked).toEqual(['a', 'b']);
    expect(await getRunStatus(space, 'waiting')).toMatchObject({ reason: 'AwaitingApproval' });
    const ends = (await controllers()).map(({ status }) => status!.containerStatuses![0]!);
    // A third crash happens if the other replica takes over before the kubelet has reported the second.
    expect(ends.reduce((sum, { restartCount }) => sum + restartCount, 0)).toBeLessThanOrEqual(3);

    await space.kubectl(['delete', '-f', '-'], manifests);
    expect(await cli(['retry', 'guilty'])).toMatchObject({ status: 0 });
    expect(await cli(['approve', 'guilty', 'gate'])).toMatchObject({ status: 0 });
    await space.succeeded('guilty');
  },
);

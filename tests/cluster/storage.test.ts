import { sha256Hex } from '../../core/digest.ts';
import { MiB } from '../../core/limits.ts';
import { noise } from '../support/noise.ts';
import { template, workflow } from './harness/namespace.ts';
import { bytesIn, getRunStatus } from './harness/storage.ts';
import { createGate, it, echoSpec, modelSpec } from './harness/test.ts';

it.concurrent(
  'delivers outputs of 0 B to 8 MiB whole, multibyte and incompressible ones too, and counts them',
  async ({ space, serve, cli, expect }) => {
    const outputs = { multibyte: `é${'語🌊'.repeat(100_000)}`, largest: noise('largest', 8 * MiB) };
    await serve(({ prompt }) => (prompt.includes('LARGEST') ? outputs.largest : outputs.multibyte));
    const steps = [
      { id: 'empty', run: 'true' },
      { id: 'multibyte', description: 'MULTIBYTE' },
      { id: 'largest', description: 'LARGEST' },
    ];
    await space.run('sizes', { ...modelSpec, steps });

    for (const [id, text] of Object.entries({ ...outputs, empty: '' })) {
      const { status, stdout } = await cli(['output', 'sizes', id]);
      expect([id, status, sha256Hex(stdout)]).toEqual([id, 0, sha256Hex(text)]);
    }
    const counted = (await getRunStatus(space, 'sizes'))!.storage!.bytes;
    expect(counted).toBeGreaterThan(16 * MiB);
    expect(counted / (await bytesIn(space))).toBeCloseTo(1, 2);
  },
);

it.concurrent(
  'fails a step whose output is one byte past the limit, and names the limit',
  async ({ space, serve, expect }) => {
    await serve(() => 'x'.repeat(8 * MiB + 1));
    await space.apply(workflow('over', { ...modelSpec, steps: [{ id: 'only', description: 'Say too much.' }] }));
    expect(await space.finished('over')).toMatchObject({
      phase: 'Failed',
      reason: 'OutputTooLarge',
      message: expect.stringContaining('8 MiB'),
    });
  },
);

it.concurrent('counts small records at no less than the API server holds for them', async ({ space, expect }) => {
  await space.run('small', { ...echoSpec, steps: [{ id: 'only', description: '<&>'.repeat(500) }] });
  const ratio = (await getRunStatus(space, 'small'))!.storage!.bytes / (await bytesIn(space));
  expect(ratio).toBeGreaterThan(0.99);
  expect(ratio).toBeLessThan(1.25);
});

it.concurrent(
  "deletes a run after its ttlSecondsAfterFinished or its template's, and keeps one without",
  async ({ space, expect }) => {
    const spec = { ...echoSpec, steps: [{ id: 'only', description: 'Say this.' }] };
    await space.apply(template('brief', { ...spec, ttlSecondsAfterFinished: 1 }));
    await space.apply(
      workflow('kept', spec),
      workflow('own', { ...spec, ttlSecondsAfterFinished: 0 }),
      workflow('refused', {
        ...echoSpec,
        steps: [{ id: 'a', description: 'x', skills: ['absent'] }],
        ttlSecondsAfterFinished: 0,
      }),
      workflow('templated', { templateRef: { name: 'brief' } }),
    );
    await space.succeeded('kept');
    await expect.poll(() => space.names('workflows')).toEqual(['workflow.skillwave.dev/kept']);
    await expect.poll(() => space.names('runrecords', 'skillwave.dev/workflow!=kept')).toEqual([]);
  },
);

it.concurrent(
  'does not delete a run that was retried before its time was up',
  async ({ space, serve, cli, expect }) => {
    const late = createGate();
    const model = await serve(() => (model.requests.length === 1 ? { status: 401 } : late.opened.then(() => 'done')));
    await space.apply(
      workflow('again', { ...modelSpec, ttlSecondsAfterFinished: 20, steps: [{ id: 'only', description: 'Try.' }] }),
    );
    expect((await space.finished('again')).phase).toBe('Failed');
    const due = Date.parse((await getRunStatus(space, 'again'))!.storage!.deleteAfter!);
    expect((await cli(['retry', 'again'])).status).toBe(0);

    await expect.poll(() => Date.now()).toBeGreaterThan(due + 2000);
    expect(await getRunStatus(space, 'again')).toMatchObject({ phase: 'Running' });
    late.open();
    await space.succeeded('again');
    expect(Date.parse((await getRunStatus(space, 'again'))!.storage!.deleteAfter!)).toBeGreaterThan(due);
  },
);

it.concurrent(
  'reports why a run waits while a quota rejects its records, and continues once the quota is removed',
  async ({ space, expect }) => {
    const hard = { 'count/runrecords.skillwave.dev': '0' };
    await space.apply({ apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'no-records' }, spec: { hard } });
    await space.apply(workflow('cramped', { ...echoSpec, steps: [{ id: 'only', description: 'Say this.' }] }));

    await expect.poll(async () => (await space.state('cramped')).text, { timeout: 60_000 }).toMatch(/LogUnwritable/);
    expect((await space.state('cramped')).text).toContain('no-records');
    expect(await space.jobs()).toEqual([]);

    await space.kubectl(['delete', 'resourcequota', 'no-records']);
    expect((await space.succeeded('cramped')).output).toContain('Say this.');
  },
);

import { KiB } from '../../core/limits.ts';
import { noise } from '../support/noise.ts';
import { countAttempts, startGatedModel, task } from './harness/gated-model.ts';
import { cluster, helm, kubectl } from './harness/kubectl.ts';
import { extractReleasedChart, releasedImage } from './harness/last-release.ts';
import { template, workflow } from './harness/namespace.ts';
import {
  chart,
  controllerLogs,
  controllers,
  imageFlags,
  install,
  release,
  waitForControllers,
} from './harness/release.ts';
import { it, modelSpec } from './harness/test.ts';

async function onRelease(verb: string, ...args: string[]) {
  await helm([verb, release.name, ...args, '-n', release.namespace]);
  await waitForControllers();
}

const upgradeToThis = () => onRelease('upgrade', chart, '--reuse-values', ...imageFlags(cluster.image));
const commandsCrd = () => kubectl(['get', 'crd', 'runcommands.skillwave.dev', '-o', 'jsonpath={.spec}']);

/** Long enough to be sent as a blob, both to a step and from it. */
const longText = noise('upgrade', 17 * KiB).replaceAll(/\W/g, 'x');

/** Three runs that will be running, waiting and finished. Their names and step ids end in the suffix. */
const threeRuns = (suffix: string) => [
  workflow(`working-${suffix}`, { ...modelSpec, steps: [task(`a${suffix}`), task(`b${suffix}`, `a${suffix}`)] }),
  workflow(`waiting-${suffix}`, { ...modelSpec, steps: [{ id: 'gate', approval: 'Go?' }, task(`c${suffix}`, 'gate')] }),
  workflow(`finished-${suffix}`, { templateRef: { name: 'kept' } }),
];

it.skipIf(!releasedImage)(
  'finishes and opens every run across an upgrade from the last release, a rollback and an uninstall, and repeats no call',
  { timeout: 900_000 },
  async ({ space, serve, cli, folder, expect, onTestFinished }) => {
    onTestFinished(install, 240_000);
    await onRelease('upgrade', extractReleasedChart(folder({})), '--reset-values', ...imageFlags(releasedImage!));
    const releasedCrd = await commandsCrd();

    const model = await startGatedModel(serve);
    const writes = { id: 'write', run: `printf ${longText} | tee notes.txt` };
    await space.apply(template('kept', { workspace: {}, steps: [writes] }));
    async function start(suffix: string) {
      await space.apply(...threeRuns(suffix));
      await space.succeeded(`finished-${suffix}`);
      await expect.poll(() => model.asked).toContain(`a${suffix}`);
      await expect.poll(async () => (await space.state(`waiting-${suffix}`)).text).toContain('AwaitingApproval');
    }
    async function finish(suffix: string) {
      model.answer(`a${suffix}`, `b${suffix}`, `c${suffix}`);
      expect(await cli(['approve', `waiting-${suffix}`, 'gate'])).toMatchObject({ status: 0 });
      await Promise.all(['working', 'waiting'].map((run) => space.succeeded(`${run}-${suffix}`)));
    }

    // This run keeps the last release's workers throughout, and its last step returns a blob to the new controller.
    const handsOn = [
      { id: 'gate', approval: 'Go?' },
      writes,
      { id: 'read', dependsOn: ['gate', 'write'], run: 'cat notes.txt notes.txt' },
    ];
    await space.apply(workflow('files-old', { workspace: {}, steps: handsOn }));
    await start('old');
    await upgradeToThis();
    expect(await commandsCrd()).not.toBe(releasedCrd);
    await cli(['approve', 'files-old', 'gate']);
    await Promise.all([finish('old'), start('new'), space.succeeded('files-old')]);

    await onRelease('rollback');
    const stored = async () => ({
      statuses: (await space.list<{ status?: object }>('workflows')).map(({ status }) => status),
      objects: await space.names('runrecords,runblobs,configmaps'),
      job: await space.jobOf('anew'),
    });
    const before = await stored();
    model.answer('anew');
    // The released controller retries a run that it can't read every few seconds.
    const refusals = async () => (await controllerLogs()).split('\n').filter((line) => /working-new.*newer/.test(line));
    await expect.poll(async () => (await refusals()).length).toBeGreaterThanOrEqual(3);
    expect(await stored()).toEqual(before);

    await upgradeToThis();
    await finish('new');
    expect(model.asked.toSorted()).toEqual(['anew', 'aold', 'bnew', 'bold', 'cnew', 'cold']);

    const kinds = 'workflows,workflowtemplates,runrecords,runblobs';
    const objects = await space.names(kinds);
    await helm(['uninstall', release.name, '-n', release.namespace]);
    await expect.poll(controllers).toEqual([]);
    expect(await space.names(kinds)).toEqual(objects);
    const printed = async (...args: string[]) => (await cli(args)).stdout;
    expect(await printed('output', 'files-old', 'read')).toBe(longText + longText);
    for (const suffix of ['old', 'new']) {
      const found = await Promise.all([
        countAttempts(cli, `working-${suffix}`),
        printed('logs', `working-${suffix}`, `a${suffix}`),
        printed('output', `waiting-${suffix}`),
        printed('output', `finished-${suffix}`, 'write'),
        printed('output', `finished-${suffix}`, '--patch'),
      ]);
      expect(found).toEqual([
        { [`a${suffix}`]: 1, [`b${suffix}`]: 1 },
        expect.stringContaining(`result of a${suffix}`),
        `result of c${suffix}`,
        longText,
        expect.stringContaining(`+${longText}`),
      ]);
    }
  },
);

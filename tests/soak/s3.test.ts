import { KubeConfig } from '@kubernetes/client-node';
import { createKubernetesStore } from '../../controller/storage/kubernetes-store.ts';
import { formatBytes, MiB } from '../../core/limits.ts';
import { replay } from '../../core/run/replay.ts';
import { LogReader } from '../../engine/log/log.ts';
import { KubeClient } from '../../kube/client.ts';
import { cluster } from '../cluster/harness/kubectl.ts';
import { workflow } from '../cluster/harness/namespace.ts';
import { controllers, install } from '../cluster/harness/release.ts';
import { bytesIn, switchToS3 } from '../cluster/harness/storage.ts';
import { it, modelSpec } from '../cluster/harness/test.ts';
import { noise } from '../support/noise.ts';
import { startSeaweed, seaweedBinary } from '../support/seaweed.ts';

const ids = Array.from({ length: 100 }, (_, index) => `part-${index}`);
const expectedOutput = (id: string) => noise(id, 8 * MiB);

it.skipIf(!seaweedBinary)(
  'with S3, 100 outputs of 8 MiB arrive whole and add under 2 MiB of objects (needs SKILLWAVE_WEED)',
  async ({ space, serve, cli, expect, onTestFinished, signal }) => {
    const s3 = await startSeaweed(cluster.host);
    onTestFinished(() => install().finally(() => s3.close()), 240_000);
    await switchToS3(s3);
    const model = await serve(({ prompt }) => expectedOutput(/part-\d+/.exec(prompt)![0]));

    const steps = ids.map((id) => ({ id, description: `Write ${id}.` }));
    await space.apply(workflow('bulk', { ...modelSpec, pods: 'Shared', parallelism: 2, steps }));
    expect(await space.finished('bulk', 1500)).toMatchObject({ phase: 'Succeeded' });

    const added = await bytesIn(space, ['workflows', 'runrecords', 'runblobs']);
    console.log(`${formatBytes(added)} in the API server, ${(await s3.keys()).length} objects in S3`);
    expect(added).toBeLessThan(2 * MiB);
    expect(model.requests).toHaveLength(ids.length);
    expect((await controllers()).map((pod) => pod.status?.containerStatuses?.[0]?.restartCount)).toEqual([0, 0]);

    // Read the outputs as the CLI does, but load the log only once.
    const config = new KubeConfig();
    config.loadFromFile(cluster.kubeconfig);
    const run = { namespace: space.name, name: 'bulk', uid: (await space.get('bulk')).metadata.uid! };
    const reader = new LogReader(createKubernetesStore(new KubeClient(config), run), signal);
    const states = replay(await reader.readNew()).steps;
    for (const id of ids)
      expect([id, (await reader.readPayload(states.get(id)!.output!)) === expectedOutput(id)]).toEqual([id, true]);
    expect((await cli(['output', 'bulk'])).stdout === expectedOutput(ids.at(-1)!)).toBe(true);
  },
);

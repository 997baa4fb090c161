import type { WorkflowStatus } from '../../../core/api/crds/schemas.ts';
import type { Seaweed } from '../../support/seaweed.ts';
import type { TestNamespace } from './namespace.ts';
import { leader, metric, system, upgrade } from './release.ts';
import { secret } from './tools.ts';

export const getRunStatus = async (space: TestNamespace, name: string) =>
  (await space.get(name)).status as WorkflowStatus | undefined;

export const storeBytes = async () => (await metric(await leader(), 'skillwave_store_bytes'))!;

/** The size of the objects as the API server stores them: compact JSON, managed fields included. */
export async function bytesIn(space: TestNamespace, plurals = ['runrecords', 'runblobs']) {
  const path = `/apis/skillwave.dev/v1alpha1/namespaces/${space.name}`;
  const lists = await Promise.all(plurals.map((plural) => space.kubectl(['get', '--raw', `${path}/${plural}`])));
  return Buffer.byteLength(lists.join(''));
}

/** Upgrades the release to keep blobs in this server, under the prefix `team/a`. */
export async function switchToS3({ settings }: Seaweed) {
  const { endpoint, bucket } = settings;
  const { accessKeyId, secretAccessKey } = settings.credentials;
  await system.apply(secret('s3', { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey }));
  const values = Object.entries({ endpoint, bucket, prefix: 'team/a', secret: 's3' });
  await upgrade(values.map(([name, value]) => `storage.s3.${name}=${value}`).join());
}

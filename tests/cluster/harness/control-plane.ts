import { execFile } from 'node:child_process';
import { createReadStream, statSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { repository } from '../../support/paths.ts';
import { release } from './release.ts';

/** The state folder of `tests/cluster/cluster`. Tests that need that cluster use `it.skipIf(!ownCluster)`. */
export const ownCluster = process.env.SKILLWAVE_TEST_CLUSTER_STATE;

/** Kills a cluster component, which restarts after `seconds`. */
export async function restartComponent(part: 'apiserver' | 'etcd' | 'kubelet', seconds: number) {
  await promisify(execFile)(join(repository, 'tests/cluster/cluster'), ['restart', part, String(seconds)]);
}

/** Returns a function that lists the controllers' API requests since this call, from the audit log. */
export function trackApiRequests() {
  const path = join(ownCluster!, 'log/audit.jsonl');
  const start = statSync(path).size;
  const user = `"username":"system:serviceaccount:${release.namespace}:${release.name}"`;
  return async () => {
    const lines = (await text(createReadStream(path, { start }))).split('\n');
    return lines
      .filter((line) => line.startsWith('{"kind"') && line.endsWith('}}') && line.includes(user))
      .map((line) => JSON.parse(line) as { verb: string; stage: string; objectRef?: { resource: string } })
      .filter(({ stage }) => stage !== 'ResponseStarted')
      .map(({ verb, objectRef }) => `${verb} ${objectRef?.resource}`);
  };
}

import type { V1ResourceRequirements } from '@kubernetes/client-node';
import { quantityToScalar } from '@kubernetes/client-node/dist/util.js';
import { Collection } from '../../controller/kubernetes/collection.ts';
import { GROUP } from '../../controller/kubernetes/names.ts';
import type { Site } from './access.ts';
import { error, ok, warning } from './finding.ts';
import type { Verdict } from './finding.ts';
import { moreKinds } from './kinds.ts';
import type { Quota } from './kinds.ts';

const COUNTED = [
  ...'pods count/pods count/jobs.batch configmaps count/configmaps'.split(' '),
  ...['workflows', 'runrecords', 'runblobs'].map((plural) => `count/${plural}.${GROUP}`),
];

/** The scopes that hold every worker's pod. */
const WORKER_SCOPES = new Set(['NotBestEffort', 'NotTerminating']);

/** Whether there is room for one more run with one worker. Where its size is not known, any room counts. */
export async function checkQuota(
  { api, namespace, signal }: Site,
  worker?: V1ResourceRequirements,
): Promise<Verdict[]> {
  const { items } = await new Collection(api, moreKinds.quotas, namespace).list({}, signal);
  return items
    .filter(({ spec }) => !spec?.scopeSelector && (spec?.scopes ?? []).every((scope) => WORKER_SCOPES.has(scope)))
    .flatMap((quota) => judge(quota, needsOf(worker)));
}

function needsOf({ requests = {}, limits = {} }: V1ResourceRequirements = {}): Map<string, string | undefined> {
  const amounts = ['cpu', 'memory'].flatMap((name): [string, string | undefined][] => [
    [name, requests[name]],
    [`requests.${name}`, requests[name]],
    [`limits.${name}`, limits[name]],
  ]);
  return new Map([...COUNTED.map((name) => [name, '1'] as const), ...amounts]);
}

/** In millionths, so that sums of thousandths of a CPU are exact. */
function amountOf(quantity: string): number {
  const [, digits = '0', suffix = ''] = /^([\d.]+)(.*)$/.exec(quantity) ?? [];
  // The client's parser takes no fraction before a suffix, as in 1.5Gi.
  return Math.round(Number(digits) * Number(quantityToScalar(`1${suffix}`)) * 1e6);
}

function judge({ metadata, spec, status }: Quota, needs: Map<string, string | undefined>): Verdict[] {
  const name = `ResourceQuota ${metadata.name}`;
  const faults = Object.entries(spec?.hard ?? {}).flatMap(([resource, hard]) => {
    if (!needs.has(resource)) return [];
    const [need, used = '0'] = [needs.get(resource), status?.used?.[resource]];
    const least = need === undefined ? 1 : amountOf(String(need));
    if (least > amountOf(hard)) {
      const smaller = COUNTED.includes(resource) ? '' : ", or lower worker.resources in the chart's values";
      return error(`${name} allows ${hard} of ${resource}, and a step needs ${need ?? 'some'}.`, `Raise it${smaller}.`);
    }
    if (least + amountOf(used) <= amountOf(hard)) return [];
    return warning(`${name} has ${used} of ${hard} ${resource} in use, so steps will wait.`, 'Raise it, or free some.');
  });
  return faults.length > 0 ? faults : [ok(`${name} has room for a step.`)];
}

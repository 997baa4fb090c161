import type { V1ResourceRequirements } from '@kubernetes/client-node';
import { quantityToScalar } from '@kubernetes/client-node/dist/util.js';
import { checkPodProfile, type PodProfiles } from '../../controller/jobs/profile.ts';
import { StorageLimits, type StorageConfig } from '../../controller/storage/quota.ts';
import { customKinds } from '../../core/api/crds/kinds.ts';
import { API_GROUP } from '../../core/api/labels.ts';
import { formatBytes } from '../../core/limits.ts';
import { formatNames } from '../../core/text.ts';
import { hasHttpStatus } from '../../kube/client.ts';
import { builtinKinds, type NamespaceObject, type ResourceQuotaObject } from '../../kube/objects.ts';
import { ResourceClient } from '../../kube/resource-client.ts';
import { WORKER_SECRET } from '../../worker/redact/known-secrets.ts';
import type { CheckTarget } from './access.ts';
import { errorResult, okResult, warningResult, type CheckOutput, type CheckResult } from './findings.ts';

export async function checkNamespace({ api, namespace, signal }: CheckTarget): Promise<CheckOutput<NamespaceObject>> {
  const found = await new ResourceClient(api, builtinKinds.namespaces).get(namespace, signal);
  if (!found) {
    const fix = `Name another with -n, or run: kubectl create namespace ${namespace}`;
    return { results: [errorResult(`There is no namespace ${namespace}.`, fix)] };
  }
  if (found.metadata.deletionTimestamp) {
    return { results: [errorResult(`Namespace ${namespace} is being deleted.`, 'Name another with -n.')] };
  }
  return { results: [okResult(`${namespace} exists.`)], value: found };
}

const RESTRICTED_VOLUMES = new Set(
  'configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret'.split(' '),
);

/** Worker pods meet the restricted Pod Security Standard. Only a profile's volumes can violate a standard. */
export function checkPodSecurity({ metadata }: NamespaceObject, profiles: PodProfiles = new Map()): CheckResult[] {
  const level = metadata.labels?.['pod-security.kubernetes.io/enforce'];
  if (level !== 'baseline' && level !== 'restricted') return [];
  const isRefused = (type: string): boolean =>
    level === 'baseline' ? type === 'hostPath' : !RESTRICTED_VOLUMES.has(type);
  const warnings = [...profiles].flatMap(([name, { volumes = [] }]) => {
    const refused = volumes.flatMap(Object.keys).filter((key) => key !== 'name' && isRefused(key));
    if (refused.length === 0 || checkPodProfile(profiles, name, metadata.name) !== undefined) return [];
    return warningResult(
      `The ${level} standard refuses steps with the profile "${name}", for its volume of type ${refused.join(', ')}.`,
      "Use a PersistentVolumeClaim in the profile, or lower the namespace's label pod-security.kubernetes.io/enforce.",
    );
  });
  if (warnings.length > 0) return warnings;
  return [okResult(`The namespace enforces the ${level} standard, which worker pods meet.`)];
}

/** The value is the names of the workers' variables. The API server also returns their values, which are discarded. */
export async function checkWorkerSecret({ api, namespace, signal }: CheckTarget): Promise<CheckOutput<string[]>> {
  const secret = await new ResourceClient(api, builtinKinds.secrets, namespace).get(WORKER_SECRET, signal);
  if (!secret) {
    const fix = `For a model's key, run: kubectl -n ${namespace} create secret generic ${WORKER_SECRET} --from-literal=NAME=VALUE`;
    const message = `There is no Secret ${WORKER_SECRET}, so workers have no keys.`;
    return { results: [warningResult(message, fix)], value: [] };
  }
  const all = Object.keys(secret.data ?? {});
  const names = all.filter((name) => secret.data?.[name]);
  const empty = all.filter((name) => !names.includes(name));
  const results = [okResult(`${WORKER_SECRET} sets ${names.join(', ') || 'nothing'}.`)];
  if (empty.length > 0) {
    const fix = 'Set each again. A variable that the shell lacks gives --from-literal an empty value.';
    results.push(warningResult(`In ${WORKER_SECRET}, these are empty: ${empty.join(', ')}.`, fix));
  }
  return { results, value: names };
}

/** `wanted` maps each Secret's name to a description of what refers to it. */
export function checkSecretsExist(target: CheckTarget, wanted: ReadonlyMap<string, string>): Promise<CheckResult[]> {
  const secrets = new ResourceClient(target.api, builtinKinds.secrets, target.namespace);
  return Promise.all(
    [...wanted].map(async ([name, by]) =>
      (await secrets.get(name, target.signal))
        ? okResult(`${name} exists.`)
        : errorResult(`There is no Secret ${name}, which ${by} names.`, `Create it in namespace ${target.namespace}.`),
    ),
  );
}

const COUNTED_RESOURCES = [
  ...'pods count/pods count/jobs.batch configmaps count/configmaps'.split(' '),
  ...['workflows', 'runrecords', 'runblobs'].map((plural) => `count/${plural}.${API_GROUP}`),
];

/** The quota scopes that match every worker pod. */
const WORKER_SCOPES = new Set(['NotBestEffort', 'NotTerminating']);

/** Checks that the quotas fit one more run with one worker. If its size is unknown, any free capacity passes. */
export async function checkQuota(target: CheckTarget, worker?: V1ResourceRequirements): Promise<CheckResult[]> {
  const { api, namespace, signal } = target;
  const { items } = await new ResourceClient(api, builtinKinds.resourceQuotas, namespace).list({}, signal);
  return items
    .filter(({ spec }) => !spec?.scopeSelector && (spec?.scopes ?? []).every((scope) => WORKER_SCOPES.has(scope)))
    .flatMap((quota) => checkOneQuota(quota, getWorkerNeeds(worker)));
}

function getWorkerNeeds({ requests = {}, limits = {} }: V1ResourceRequirements = {}): Map<string, string | undefined> {
  const amounts = ['cpu', 'memory'].flatMap((name): [string, string | undefined][] => [
    [name, requests[name]],
    [`requests.${name}`, requests[name]],
    [`limits.${name}`, limits[name]],
  ]);
  return new Map([...COUNTED_RESOURCES.map((name) => [name, '1'] as const), ...amounts]);
}

/** Returns millionths, so that sums of millicores are exact. */
function parseQuantity(quantity: string): number {
  const [, digits = '0', suffix = ''] = /^([\d.]+)(.*)$/.exec(quantity) ?? [];
  // The client library's parser rejects a fraction before a suffix, as in 1.5Gi.
  return Math.round(Number(digits) * Number(quantityToScalar(`1${suffix}`)) * 1e6);
}

function checkOneQuota(quota: ResourceQuotaObject, needs: Map<string, string | undefined>): CheckResult[] {
  const { metadata, spec, status } = quota;
  const name = `ResourceQuota ${metadata.name}`;
  const problems = Object.entries(spec?.hard ?? {}).flatMap(([resource, hard]) => {
    if (!needs.has(resource)) return [];
    const [need, used = '0'] = [needs.get(resource), status?.used?.[resource]];
    const least = need === undefined ? 1 : parseQuantity(String(need));
    if (least > parseQuantity(hard)) {
      const smaller = COUNTED_RESOURCES.includes(resource) ? '' : ", or lower worker.resources in the chart's values";
      const message = `${name} allows ${hard} of ${resource}, and a step needs ${need ?? 'some'}.`;
      return errorResult(message, `Raise it${smaller}.`);
    }
    if (least + parseQuantity(used) <= parseQuantity(hard)) return [];
    const message = `${name} has ${used} of ${hard} ${resource} in use, so steps will wait.`;
    return warningResult(message, 'Raise it, or free some.');
  });
  return problems.length > 0 ? problems : [okResult(`${name} has room for a step.`)];
}

/** The same threshold as the alert SkillwaveNamespaceStoreNearlyFull. */
const NEARLY_FULL = 0.8;

/** Reads only this namespace, so a full installation-wide budget shows only once a run here waits for it. */
export async function checkStorage(target: CheckTarget, budgets?: StorageConfig): Promise<CheckResult[]> {
  const { api, namespace, signal } = target;
  const { items } = await new ResourceClient(api, customKinds.workflows, namespace)
    .list({}, signal, ({ metadata, status }) => {
      const { phase, reason, message, storage } = status ?? {};
      return { metadata, spec: {}, status: phase && { phase, reason, message, storage } };
    })
    .catch((error: unknown) => (hasHttpStatus(error, 404) ? { items: [] } : Promise.reject(error)));
  const waiting = items.filter(({ status }) => status?.reason === 'StorageFull');
  if (waiting[0]) {
    const names = formatNames(waiting.map(({ metadata }) => metadata.name));
    return [errorResult(`These runs wait for storage: ${names}.`, waiting[0].status?.message)];
  }
  if (!budgets) return [];
  const own = items.reduce((sum, { status }) => sum + (status?.storage?.bytes ?? 0), 0);
  const budget = new StorageLimits(budgets).limit({ namespace, own, total: own });
  const used = `The namespace's runs store ${formatBytes(own)}, and its budget is ${formatBytes(budget)}`;
  const value = budget < budgets.installBytes ? 'namespaceBudget' : 'installBudget';
  const fix = `Delete Workflows that it no longer needs, or raise storage.${value} in the chart's values.`;
  if (own >= budget) return [errorResult(`${used}, so no step starts.`, fix)];
  return [own > budget * NEARLY_FULL ? warningResult(`${used}.`, fix) : okResult(`${used}.`)];
}

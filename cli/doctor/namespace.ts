import { Collection } from '../../controller/kubernetes/collection.ts';
import { whyNotProfile } from '../../controller/launcher/profile.ts';
import type { Profiles } from '../../controller/launcher/profile.ts';
import type { Site } from './access.ts';
import { error, ok, warning } from './finding.ts';
import type { Learnt, Verdict } from './finding.ts';
import { moreKinds } from './kinds.ts';
import type { Namespace } from './kinds.ts';

export async function checkNamespace({ api, namespace, signal }: Site): Promise<Learnt<Namespace>> {
  const found = await new Collection(api, moreKinds.namespaces).get(namespace, signal);
  if (!found) {
    const mend = `Name another with -n, or run: kubectl create namespace ${namespace}`;
    return { verdicts: [error(`There is no namespace ${namespace}.`, mend)] };
  }
  if (found.metadata.deletionTimestamp) {
    return { verdicts: [error(`Namespace ${namespace} is being deleted.`, 'Name another with -n.')] };
  }
  return { verdicts: [ok(`${namespace} exists.`)], learnt: found };
}

const RESTRICTED_VOLUMES = new Set(
  'configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret'.split(' '),
);

/** Worker pods meet the strictest standard. Only a profile's volumes can break one. */
export function judgePodSecurity({ metadata }: Namespace, profiles: Profiles = new Map()): Verdict[] {
  const level = metadata.labels?.['pod-security.kubernetes.io/enforce'];
  if (level !== 'baseline' && level !== 'restricted') return [];
  const isRefused = (type: string): boolean =>
    level === 'baseline' ? type === 'hostPath' : !RESTRICTED_VOLUMES.has(type);
  const faults = [...profiles].flatMap(([name, { volumes = [] }]) => {
    const refused = volumes.flatMap(Object.keys).filter((key) => key !== 'name' && isRefused(key));
    if (refused.length === 0 || whyNotProfile(profiles, name, metadata.name) !== undefined) return [];
    return warning(
      `The ${level} standard refuses steps with the profile "${name}", for its volume of type ${refused.join(', ')}.`,
      "Use a PersistentVolumeClaim in the profile, or lower the namespace's label pod-security.kubernetes.io/enforce.",
    );
  });
  return faults.length > 0 ? faults : [ok(`The namespace enforces the ${level} standard, which worker pods meet.`)];
}

import { hasStatus } from '../../controller/kubernetes/api.ts';
import { Collection } from '../../controller/kubernetes/collection.ts';
import { kinds } from '../../controller/kubernetes/objects.ts';
import { StorageShares } from '../../controller/reconcile/storage-shares.ts';
import type { Storage } from '../../controller/store/setup.ts';
import { formatBytes } from '../../core/limits.ts';
import type { Site } from './access.ts';
import { error, ok, warning } from './finding.ts';
import type { Verdict } from './finding.ts';
import { someOf } from './report.ts';

/** As in the alert SkillwaveNamespaceStoreNearlyFull. */
const NEARLY_FULL = 0.8;

/** Reads only this namespace, so a full install shows once a run here waits for it. */
export async function checkStorage({ api, namespace, signal }: Site, budgets?: Storage): Promise<Verdict[]> {
  const { items } = await new Collection(api, kinds.workflows, namespace)
    .list({}, signal, ({ metadata, status }) => {
      const { phase, reason, message, storage } = status ?? {};
      return { metadata, spec: {}, status: phase && { phase, reason, message, storage } };
    })
    .catch((fault: unknown) => (hasStatus(fault, 404) ? { items: [] } : Promise.reject(fault)));
  const waiting = items.filter(({ status }) => status?.reason === 'StorageFull');
  if (waiting[0]) {
    const names = someOf(waiting.map(({ metadata }) => metadata.name));
    return [error(`These runs wait for storage: ${names}.`, waiting[0].status?.message)];
  }
  if (!budgets) return [];
  const own = items.reduce((sum, { status }) => sum + (status?.storage?.bytes ?? 0), 0);
  const budget = new StorageShares(budgets).limit({ namespace, own, total: own });
  const used = `The namespace's runs store ${formatBytes(own)}, and its budget is ${formatBytes(budget)}`;
  const value = budget < budgets.installBytes ? 'namespaceBudget' : 'installBudget';
  const mend = `Delete Workflows that it no longer needs, or raise storage.${value} in the chart's values.`;
  if (own >= budget) return [error(`${used}, so no step starts.`, mend)];
  return [own > budget * NEARLY_FULL ? warning(`${used}.`, mend) : ok(`${used}.`)];
}

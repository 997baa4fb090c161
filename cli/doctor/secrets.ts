import { Collection } from '../../controller/kubernetes/collection.ts';
import { kinds } from '../../controller/kubernetes/objects.ts';
import { WORKER_SECRET } from '../../worker/mask/known.ts';
import type { Site } from './access.ts';
import { error, ok, warning } from './finding.ts';
import type { Learnt, Verdict } from './finding.ts';

/** Learns the names of the variables that workers get. The API server sends their values too, and they go no further. */
export async function checkEnvironment({ api, namespace, signal }: Site): Promise<Learnt<string[]>> {
  const secret = await new Collection(api, kinds.secrets, namespace).get(WORKER_SECRET, signal);
  if (!secret) {
    const mend = `For a model's key, run: kubectl -n ${namespace} create secret generic ${WORKER_SECRET} --from-literal=NAME=VALUE`;
    return { verdicts: [warning(`There is no Secret ${WORKER_SECRET}, so workers have no keys.`, mend)], learnt: [] };
  }
  const all = Object.keys(secret.data ?? {});
  const names = all.filter((name) => secret.data?.[name]);
  const empty = all.filter((name) => !names.includes(name));
  const verdicts = [ok(`${WORKER_SECRET} sets ${names.join(', ') || 'nothing'}.`)];
  if (empty.length > 0) {
    const mend = 'Set each again. A variable that the shell lacks gives --from-literal an empty value.';
    verdicts.push(warning(`In ${WORKER_SECRET}, these are empty: ${empty.join(', ')}.`, mend));
  }
  return { verdicts, learnt: names };
}

/** `wanted` says, for each Secret's name, what names it. */
export async function checkSecretsExist(site: Site, wanted: ReadonlyMap<string, string>): Promise<Verdict[]> {
  const secrets = new Collection(site.api, kinds.secrets, site.namespace);
  return Promise.all(
    [...wanted].map(async ([name, by]) =>
      (await secrets.get(name, site.signal))
        ? ok(`${name} exists.`)
        : error(`There is no Secret ${name}, which ${by} names.`, `Create it in namespace ${site.namespace}.`),
    ),
  );
}

import { ApiError, hasStatus } from '../../controller/kubernetes/api.ts';
import type { Api } from '../../controller/kubernetes/api.ts';
import { GROUP } from '../../controller/kubernetes/names.ts';
import { codeOf, messageOf } from '../../core/input/problem.ts';
import { error, ok, unlessDenied, warning } from './finding.ts';
import type { Learnt, Verdict } from './finding.ts';

/** A namespace of a cluster, as one check sees it. */
export interface Site {
  api: Api;
  namespace: string;
  signal: AbortSignal;
}

/** The chart's `kubeVersion`. */
export const OLDEST_MINOR = 30;

/** Learns `true` where the API server answers and takes the user's credentials. */
export async function checkConnection({ api, signal }: Site): Promise<Learnt<true>> {
  try {
    const { gitVersion = '' } = await api.call<{ gitVersion?: string }>({ path: '/version', signal });
    const minor = /^v1\.(\d+)/.exec(gitVersion)?.[1];
    if (minor === undefined) throw new Error('it gave no version of Kubernetes');
    const found = `Kubernetes ${gitVersion} at ${api.server}`;
    if (Number(minor) < OLDEST_MINOR) {
      return { verdicts: [error(`${found} is too old.`, `Upgrade it to 1.${OLDEST_MINOR} or later.`)] };
    }
    const user = await userName(api, signal);
    if (user === undefined) return { verdicts: [error(`${found} does not know who you are.`, LOG_IN)] };
    return { verdicts: [ok(`${found}, as ${user}.`)], learnt: true };
  } catch (fault) {
    return { verdicts: [whyUnreachable(api, fault)] };
  }
}

const LOG_IN = 'Log in again, or get a new kubeconfig.';

async function userName(api: Api, signal: AbortSignal): Promise<string | undefined> {
  const review = await unlessDenied(
    api.call<{ status: { userInfo: { username: string } } }>({
      method: 'POST',
      path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
      body: { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' },
      signal,
    }),
  );
  return review?.status.userInfo.username;
}

function whyUnreachable({ server }: Api, fault: unknown): Verdict {
  if (hasStatus(fault, 401, 403)) return error(`${server} refuses your credentials.`, LOG_IN);
  const root: unknown = fault instanceof AggregateError ? fault.errors[0] : fault;
  const message = `${server} can't be used: ${messageOf(root).trim().replace(/\.?$/, '.')}`;
  if (fault instanceof ApiError) return error(message, "Check the kubeconfig's server, and any proxy before it.");
  if (/CERT|SIGNATURE/.test(String(codeOf(root)))) {
    return error(message, "Check the kubeconfig's certificate-authority, or get a new kubeconfig.");
  }
  return error(message, 'Check that the cluster is up and --context names it. To check this machine, add --local.');
}

const RIGHTS = [
  { to: 'see runs', verb: 'list', resource: 'workflows', role: 'skillwave-view' },
  { to: 'start runs', verb: 'create', resource: 'workflows', role: 'skillwave-edit' },
  { to: 'approve and answer', verb: 'create', resource: 'runcommands', role: 'skillwave-approver' },
  { to: 'read outputs and transcripts', verb: 'list', resource: 'runrecords', role: 'skillwave-outputs' },
  { to: 'push catalogs', verb: 'create', resource: 'configmaps', role: 'edit' },
] as const;

/** Few rights may be all that a person needs, so only having none is an error. */
export async function checkRights(site: Site): Promise<Verdict[]> {
  const answers = await Promise.all(RIGHTS.map(({ verb, resource }) => may(site, verb, resource)));
  const held = RIGHTS.filter((_, index) => answers[index]);
  const lacking = RIGHTS.filter((right) => !held.includes(right));
  const where = `In namespace ${site.namespace}`;
  const list = (rights: typeof held): string => rights.map(({ to }) => to).join(', ');
  const roles = lacking.map(({ role }) => role).join(', ');
  const mend = `Ask for a RoleBinding to the ClusterRole that you need: ${roles}.`;
  if (held.length === 0)
    return [error(`${where} you have no right to use Skillwave.`, `Name another with -n. ${mend}`)];
  const granted = ok(`${where} you may: ${list(held)}.`);
  return lacking.length === 0 ? [granted] : [granted, warning(`You may not: ${list(lacking)}.`, mend)];
}

async function may({ api, namespace, signal }: Site, verb: string, resource: string): Promise<boolean> {
  const resourceAttributes = { namespace, verb, resource, group: resource === 'configmaps' ? '' : GROUP };
  const review = await api.call<{ status: { allowed: boolean } }>({
    method: 'POST',
    path: '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews',
    body: { apiVersion: 'authorization.k8s.io/v1', kind: 'SelfSubjectAccessReview', spec: { resourceAttributes } },
    signal,
  });
  return review.status.allowed;
}

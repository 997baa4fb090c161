import { getUserName } from '../../client/cluster/runs.ts';
import { endSentence } from '../../client/text.ts';
import { API_GROUP } from '../../core/api/labels.ts';
import { getErrorCode, getErrorMessage } from '../../core/parse/diagnostics.ts';
import { ApiError, hasHttpStatus, ignoreForbidden, type KubeClient } from '../../kube/client.ts';
import { errorResult, okResult, warningResult, type CheckOutput, type CheckResult } from './findings.ts';

/** The cluster and namespace that a check examines. */
export interface CheckTarget {
  api: KubeClient;
  namespace: string;
  signal: AbortSignal;
}

/** The chart's `kubeVersion`. */
export const MIN_KUBERNETES_MINOR = 30;

const LOG_IN = 'Log in again, or get a new kubeconfig.';

/** The value is `true` if the API server answers and accepts the user's credentials. */
export async function checkConnection({ api, signal }: CheckTarget): Promise<CheckOutput<true>> {
  try {
    const { gitVersion = '' } = await api.call<{ gitVersion?: string }>({ path: '/version', signal });
    const minor = /^v1\.(\d+)/.exec(gitVersion)?.[1];
    if (minor === undefined) throw new Error('it gave no version of Kubernetes');
    const found = `Kubernetes ${gitVersion} at ${api.server}`;
    if (Number(minor) < MIN_KUBERNETES_MINOR) {
      return { results: [errorResult(`${found} is too old.`, `Upgrade it to 1.${MIN_KUBERNETES_MINOR} or later.`)] };
    }
    const user = await ignoreForbidden(getUserName(api, signal));
    if (user === undefined) return { results: [errorResult(`${found} does not know who you are.`, LOG_IN)] };
    return { results: [okResult(`${found}, as ${user}.`)], value: true };
  } catch (error) {
    return { results: [describeConnectionError(api, error)] };
  }
}

function describeConnectionError({ server }: KubeClient, error: unknown): CheckResult {
  if (hasHttpStatus(error, 401, 403)) return errorResult(`${server} refuses your credentials.`, LOG_IN);
  const root: unknown = error instanceof AggregateError ? error.errors[0] : error;
  const message = `${server} can't be used: ${endSentence(getErrorMessage(root).trim())}`;
  if (error instanceof ApiError) return errorResult(message, "Check the kubeconfig's server, and any proxy before it.");
  if (/CERT|SIGNATURE/.test(String(getErrorCode(root)))) {
    return errorResult(message, "Check the kubeconfig's certificate-authority, or get a new kubeconfig.");
  }
  const fix = 'Check that the cluster is up and --context names it. To check this machine, add --local.';
  return errorResult(message, fix);
}

const RIGHTS = [
  { to: 'see runs', verb: 'list', resource: 'workflows', role: 'skillwave-view' },
  { to: 'start runs', verb: 'create', resource: 'workflows', role: 'skillwave-edit' },
  { to: 'approve and answer', verb: 'create', resource: 'runcommands', role: 'skillwave-approver' },
  { to: 'read outputs and transcripts', verb: 'list', resource: 'runrecords', role: 'skillwave-outputs' },
  { to: 'push catalogs', verb: 'create', resource: 'configmaps', role: 'edit' },
] as const;

/** A user may need only some permissions, so only having none is an error. */
export async function checkRights(target: CheckTarget): Promise<CheckResult[]> {
  const answers = await Promise.all(RIGHTS.map(({ verb, resource }) => isAllowed(target, verb, resource)));
  const held = RIGHTS.filter((_, index) => answers[index]);
  const lacking = RIGHTS.filter((right) => !held.includes(right));
  const where = `In namespace ${target.namespace}`;
  const list = (rights: typeof held): string => rights.map(({ to }) => to).join(', ');
  const roles = lacking.map(({ role }) => role).join(', ');
  const fix = `Ask for a RoleBinding to the ClusterRole that you need: ${roles}.`;
  if (held.length === 0)
    return [errorResult(`${where} you have no right to use Skillwave.`, `Name another with -n. ${fix}`)];
  const granted = okResult(`${where} you may: ${list(held)}.`);
  return lacking.length === 0 ? [granted] : [granted, warningResult(`You may not: ${list(lacking)}.`, fix)];
}

async function isAllowed({ api, namespace, signal }: CheckTarget, verb: string, resource: string): Promise<boolean> {
  const resourceAttributes = { namespace, verb, resource, group: resource === 'configmaps' ? '' : API_GROUP };
  const review = await api.call<{ status: { allowed: boolean } }>({
    method: 'POST',
    path: '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews',
    body: { apiVersion: 'authorization.k8s.io/v1', kind: 'SelfSubjectAccessReview', spec: { resourceAttributes } },
    signal,
  });
  return review.status.allowed;
}

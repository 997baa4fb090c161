import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import type { Environment } from '../../core/environment.ts';
import { didYouMean, InputError } from '../../core/input/problem.ts';
import type { ClusterOptions } from '../runs/runs.ts';
import { readKubeconfig } from './files.ts';
import type { ClusterEntry, UserEntry } from './files.ts';

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const LOCAL = 'For runs on this machine, use "skillwave run" and --local.';

/** The cluster that a command talks to, and as whom. */
export interface KubeContext {
  /** `in-cluster` for a pod's own service account. */
  name: string;
  /** With a scheme. */
  server: string;
  cluster: ClusterEntry;
  user: UserEntry;
  namespace: string;
}

/** Chooses as kubectl does, except that with no configuration at all it does not try localhost:8080. */
export function chooseContext(
  options: Pick<ClusterOptions, 'kubeconfig' | 'context'>,
  env: Environment,
  serviceAccount = SERVICE_ACCOUNT,
): KubeContext {
  const { currentContext, contexts, clusters, users } = readKubeconfig(options.kubeconfig, env);
  const name = options.context || currentContext;
  const pod = inCluster(env, serviceAccount);
  if (name === undefined) {
    if (pod) return pod;
    throw InputError.at('kubeconfig', `names no cluster. Set KUBECONFIG, or choose one with --context. ${LOCAL}`);
  }
  const context = contexts.get(name);
  if (!context) {
    const near = didYouMean(name, contexts.keys());
    if (options.context) throw InputError.at('--context', `the kubeconfig has no context "${name}".${near}`);
    throw InputError.at('kubeconfig', `lacks its current context "${name}".${near} Choose one with --context.`);
  }
  const cluster = clusters.get(context.cluster ?? '') ?? {};
  const { server = '' } = cluster;
  const url = server.includes('://') ? server : `http://${server}`;
  if (!URL.canParse(url) || !/^https?:/.test(url)) {
    const what = `gives no valid server for the cluster "${context.cluster ?? ''}" of context "${name}"`;
    throw InputError.at('kubeconfig', `${what}. Add it, or choose another context with --context. ${LOCAL}`);
  }
  const namespace = context.namespace ?? pod?.namespace ?? 'default';
  return { name, server: url, cluster, user: users.get(context.user ?? '') ?? {}, namespace };
}

function inCluster(env: Environment, folder: string): KubeContext | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port, POD_NAMESPACE } = env;
  const [tokenFile, namespaceFile] = [join(folder, 'token'), join(folder, 'namespace')];
  if (!host || !port || !existsSync(tokenFile)) return undefined;
  return {
    name: 'in-cluster',
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    cluster: { 'certificate-authority': join(folder, 'ca.crt') },
    user: { tokenFile },
    namespace: POD_NAMESPACE || (existsSync(namespaceFile) && readFileSync(namespaceFile, 'utf8').trim()) || 'default',
  };
}

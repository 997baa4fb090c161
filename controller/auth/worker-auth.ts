import type { V1TokenReview } from '@kubernetes/client-node';
import { buildJobName, WORKER_TOKEN_AUDIENCE } from '../../core/api/labels.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import type { RunDriver } from '../../engine/driver/driver.ts';
import { createCertificateAuthority, type TlsCredentials } from '../../engine/rpc/certificates.ts';
import type { WorkerAuthorizer } from '../../engine/rpc/server.ts';
import type { KubeClient } from '../../kube/client.ts';
import { isWatchedNamespace } from '../../kube/informer.ts';
import { builtinKinds, type NamespacedName } from '../../kube/objects.ts';
import { ResourceClient } from '../../kube/resource-client.ts';

type PodIdentity = NamespacedName & { uid: string };

interface PodAuthorizerOptions {
  api: KubeClient;
  /** Returns the driver of an open run, or `undefined` for a run that has ended. Throws if that is not known yet. */
  getDriver: (run: RunRef) => RunDriver | undefined;
  /** Returns the leader's address while this replica is a standby. */
  getLeaderAddress: () => string | undefined;
  /** The namespaces that the install serves. Empty means all. */
  namespaces: readonly string[];
  onRejected: WorkerAuthorizer<PodIdentity>['onRejected'];
  signal: AbortSignal;
}

/** Admits a pod whose token passes a TokenReview and which belongs to the Job of the worker that it claims to be. */
export function createPodAuthorizer(options: PodAuthorizerOptions): WorkerAuthorizer<PodIdentity> {
  const { api, namespaces, signal } = options;
  return {
    onRejected: options.onRejected,
    authenticate: (token) => reviewToken(api, token, signal),
    async authorize(identity, { namespace, workflow, runUid, worker }) {
      if (identity.namespace !== namespace)
        return { kind: 'deny', why: "the token is from another namespace than the run's" };
      if (!isWatchedNamespace(namespaces, namespace))
        return { kind: 'deny', why: `the namespace "${namespace}" is not among this install's watchNamespaces` };
      const address = options.getLeaderAddress();
      if (address !== undefined) return { kind: 'redirect', address };
      const run = { namespace, name: workflow, uid: runUid };
      const job = buildJobName(run, worker);
      const pod = await new ResourceClient(api, builtinKinds.pods, namespace).get(identity.name, signal);
      const owned = pod?.metadata.ownerReferences?.some(({ kind, name }) => kind === 'Job' && name === job);
      if (pod?.metadata.uid !== identity.uid || !owned)
        return { kind: 'deny', why: `the pod does not belong to Job ${job}` };
      const driver = options.getDriver(run);
      return driver ? { kind: 'allow', driver, caller: { worker, instance: identity.uid } } : { kind: 'dismiss' };
    },
  };
}

async function reviewToken(api: KubeClient, token: string, signal: AbortSignal): Promise<PodIdentity | undefined> {
  const apiVersion = 'authentication.k8s.io/v1';
  const body = { apiVersion, kind: 'TokenReview', spec: { token, audiences: [WORKER_TOKEN_AUDIENCE] } };
  const path = `/apis/${apiVersion}/tokenreviews`;
  const { status } = await api.call<V1TokenReview>({ method: 'POST', path, body, signal });
  // An API server that can't look up the token's pod also reports it as invalid, so check that the server is ready.
  if (!status?.authenticated) (await api.open({ path: '/readyz', signal })).resume();
  if (!status?.authenticated || !status.audiences?.includes(WORKER_TOKEN_AUDIENCE)) return undefined;
  const { username = '', extra } = status.user ?? {};
  const namespace = /^system:serviceaccount:([^:]+):/.exec(username)?.[1];
  const [name, uid] = ['name', 'uid'].map((key) => extra?.[`authentication.kubernetes.io/pod-${key}`]?.[0]);
  return namespace && name && uid ? { namespace, name, uid } : undefined;
}

/** Loads the install's CA from its Secret. The first replica to find none creates it, and the others use that one. */
export async function ensureCa(api: KubeClient, id: NamespacedName, signal: AbortSignal): Promise<TlsCredentials> {
  const { namespace, name } = id;
  const secrets = new ResourceClient(api, builtinKinds.secrets, namespace);
  let secret = await secrets.get(name, signal);
  if (!secret) {
    const { certificate, key } = await createCertificateAuthority();
    const stringData = { 'tls.crt': certificate, 'tls.key': key };
    const created = { metadata: { name }, type: 'kubernetes.io/tls', stringData };
    secret = (await secrets.create(created, signal)) ?? (await secrets.get(name, signal));
  }
  const data = secret?.data ?? {};
  const [certificate, key] = ['tls.crt', 'tls.key'].map((field) => Buffer.from(data[field] ?? '', 'base64').toString());
  if (!certificate || !key)
    throw new Error(`Secret ${namespace}/${name} lacks tls.crt or tls.key. Delete it to generate a new CA.`);
  return { certificate, key };
}

import type { V1TokenReview } from '@kubernetes/client-node';
import type { RunRef } from '../../core/run/worker-settings.ts';
import type { Driver } from '../driver/driver.ts';
import type { Api } from '../kubernetes/api.ts';
import { Collection } from '../kubernetes/collection.ts';
import { AUDIENCE, jobName } from '../kubernetes/names.ts';
import { kinds } from '../kubernetes/objects.ts';
import { isInScope } from '../kubernetes/scope.ts';
import type { Gate } from './server.ts';

export interface PodIdentity {
  namespace: string;
  name: string;
  uid: string;
}

export interface PodGateOptions {
  api: Api;
  /** The driver of a run under way, or nothing for one that has ended. It throws where that is not known yet. */
  driverOf: (run: RunRef) => Driver | undefined;
  /** The leader's address, while this replica is a standby. */
  redirect: () => string | undefined;
  /** The namespaces that the install serves; all where there is none. */
  namespaces: readonly string[];
  refused: Gate<PodIdentity>['refused'];
  signal: AbortSignal;
}

/** Lets in a pod whose token the API server vouches for, and which belongs to the Job of the worker it claims to be. */
export function podGate({ api, driverOf, redirect, namespaces, refused, signal }: PodGateOptions): Gate<PodIdentity> {
  return {
    refused,
    identify: (token) => review(api, token, signal),
    async route(identity, { namespace, workflow, runUid, worker }) {
      if (identity.namespace !== namespace)
        return { kind: 'deny', why: "the token is from another namespace than the run's" };
      if (!isInScope(namespaces, namespace))
        return { kind: 'deny', why: `the namespace "${namespace}" is not among this install's watchNamespaces` };
      const address = redirect();
      if (address !== undefined) return { kind: 'redirect', address };
      const run = { namespace, name: workflow, uid: runUid };
      const job = jobName(run, worker);
      const pod = await new Collection(api, kinds.pods, namespace).get(identity.name, signal);
      const owned = pod?.metadata.ownerReferences?.some(({ kind, name }) => kind === 'Job' && name === job);
      if (pod?.metadata.uid !== identity.uid || !owned)
        return { kind: 'deny', why: `the pod does not belong to Job ${job}` };
      const driver = driverOf(run);
      return driver ? { kind: 'enter', driver, caller: { worker, instance: identity.uid } } : { kind: 'dismiss' };
    },
  };
}

async function review(api: Api, token: string, signal: AbortSignal): Promise<PodIdentity | undefined> {
  const { status } = await api.call<V1TokenReview>({
    method: 'POST',
    path: '/apis/authentication.k8s.io/v1/tokenreviews',
    body: { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenReview', spec: { token, audiences: [AUDIENCE] } },
    signal,
  });
  // An API server that can't look up the token's pod calls the token invalid, so its word counts only while it is well.
  if (!status?.authenticated) (await api.open({ path: '/readyz', signal })).resume();
  if (!status?.authenticated || !status.audiences?.includes(AUDIENCE)) return undefined;
  const namespace = /^system:serviceaccount:([^:]+):/.exec(status.user?.username ?? '')?.[1];
  const [name, uid] = ['name', 'uid'].map(
    (key) => status.user?.extra?.[`authentication.kubernetes.io/pod-${key}`]?.[0],
  );
  return namespace && name && uid ? { namespace, name, uid } : undefined;
}

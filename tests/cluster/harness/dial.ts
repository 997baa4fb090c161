import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { credentials, Metadata, status } from '@grpc/grpc-js';
import type { V1Pod } from '@kubernetes/client-node';
import { WORKER_SETTINGS, workerSettingsSchema } from '../../../core/run/worker-settings.ts';
import { WorkerServiceClient } from '../../../proto/generated/skillwave/v1/worker.ts';
import type { ControllerMessage, Report } from '../../../proto/generated/skillwave/v1/worker.ts';
import { PROTOCOL_VERSION } from '../../../proto/transport.ts';
import { cluster } from './kubectl.ts';
import type { TestNamespace } from './namespace.ts';
import { release } from './release.ts';

/** Returns the settings and token of a step's pod, so that a test can connect as that worker. */
export async function getWorkerIdentity(space: TestNamespace, step: string) {
  const [pod] = await space.list<V1Pod>('pods', `job-name=${await space.jobOf(step)}`);
  const variable = pod?.spec?.containers[0]?.env?.find(({ name }) => name === WORKER_SETTINGS);
  const settings = workerSettingsSchema.parse(JSON.parse(variable?.value ?? ''));
  const binding = ['--bound-object-kind=Pod', `--bound-object-name=${pod?.metadata?.name}`];
  return { settings, binding, token: await createToken(space, ['--audience=skillwave', ...binding]) };
}

export async function createToken(space: TestNamespace, flags: string[]) {
  return (await space.kubectl(['create', 'token', 'default', ...flags])).trim();
}

async function forward(pod: string) {
  const args = ['--kubeconfig', cluster.kubeconfig, '-n', release.namespace, 'port-forward', pod, ':7443'];
  const child = spawn('kubectl', args, { stdio: ['ignore', 'pipe', 'ignore'] });
  for await (const line of createInterface(child.stdout)) {
    const [address] = /127\.0\.0\.1:\d+/.exec(line) ?? [];
    if (address) return { address, close: () => child.kill() };
  }
  throw new Error(`kubectl could not forward a port to ${pod}.`);
}

type Claim = Pick<Awaited<ReturnType<typeof getWorkerIdentity>>, 'settings'> & { token?: string; report?: Report };

/** Opens a stream to a controller pod and returns its first response: a message, or the name of the final status. */
export async function dial(pod: string, { settings, token, report }: Claim) {
  const { run, worker, controller } = settings;
  const tunnel = await forward(pod);
  const client = new WorkerServiceClient(tunnel.address, credentials.createSsl(Buffer.from(controller.ca)), {
    'grpc.ssl_target_name_override': controller.serverName,
    'grpc.enable_http_proxy': 0,
  });
  const metadata = new Metadata();
  if (token !== undefined) metadata.set('authorization', `Bearer ${token}`);
  const stream = client.work(metadata, { deadline: Date.now() + 30_000 });
  const hello = {
    namespace: run.namespace,
    workflow: run.name,
    runUid: run.uid,
    worker,
    held: [],
    protocolVersion: PROTOCOL_VERSION,
  };
  stream.write({ message: { $case: 'hello', value: hello } });
  if (report) stream.write({ message: { $case: 'report', value: report } });

  return new Promise<ControllerMessage['message'] | string>((resolve) => {
    stream.on('data', ({ message }: ControllerMessage) => resolve(message));
    stream.on('status', ({ code }) => resolve(status[code]));
    // The status event reports the same error.
    stream.on('error', () => {});
  }).finally(() => {
    stream.cancel();
    client.close();
    tunnel.close();
  });
}

import { readFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import { credentials, Metadata, status } from '@grpc/grpc-js';
import { codeOf } from '../../core/input/problem.ts';
import type { WorkerSettings } from '../../core/run/worker-settings.ts';
import { WorkerServiceClient } from '../../proto/generated/skillwave/v1/worker.ts';
import type { ControllerMessage, WorkerMessage } from '../../proto/generated/skillwave/v1/worker.ts';
import { keepalive } from '../../proto/transport.ts';

/** One stream to a controller. Reading throws when it breaks. */
export interface Stream {
  messages: AsyncIterable<ControllerMessage>;
  send(message: WorkerMessage['message']): void;
  close(): void;
}

/** A Service may still lead to a pod that is gone, and then nothing answers at all. */
const CONNECT_MS = 3000;

/** Opens a channel of its own each time, so that no backoff, DNS answer or connection to a standby is inherited. */
export async function dial({ controller, token }: WorkerSettings, address: string): Promise<Stream> {
  const metadata = new Metadata();
  metadata.set(
    'authorization',
    `Bearer ${'file' in token ? (await readFile(token.file, 'utf8')).trim() : token.value}`,
  );
  const client = new WorkerServiceClient(address, credentials.createSsl(Buffer.from(controller.ca)), {
    ...keepalive,
    'grpc.ssl_target_name_override': controller.serverName,
    'grpc.default_authority': controller.serverName,
    'grpc.use_local_subchannel_pool': 1,
    'grpc.enable_http_proxy': 0,
    'grpc.enable_channelz': 0,
    'grpc.enable_retries': 0,
    'grpc.service_config_disable_resolution': 1,
    'grpc.initial_reconnect_backoff_ms': 200,
    'grpc.max_receive_message_length': -1,
  });
  try {
    await promisify(client.waitForReady.bind(client))(Date.now() + CONNECT_MS);
  } catch (cause) {
    client.close();
    throw new Error(`can't reach the controller at ${address}`, { cause });
  }
  const call = client.work(metadata).on('error', () => {});
  return {
    messages: call,
    send(message) {
      if (call.writable) call.write({ message });
    },
    close() {
      call.cancel();
      client.close();
    },
  };
}

/** Whether dialling again would only be refused again. */
export function isRefusal(error: unknown): boolean {
  return codeOf(error) === status.UNAUTHENTICATED || codeOf(error) === status.PERMISSION_DENIED;
}

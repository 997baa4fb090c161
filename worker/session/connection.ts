import { readFileSync } from 'node:fs';
import { Client, credentials, Metadata, status, type ChannelOptions, type ClientDuplexStream } from '@grpc/grpc-js';
import { MiB } from '../../core/limits.ts';
import { getErrorCode, getErrorMessage } from '../../core/parse/diagnostics.ts';
import type { WorkerSettings } from '../../core/run/worker-settings.ts';
import type { ControllerMessage, Report, WorkerMessage } from '../../proto/generated/skillwave/v1/worker.ts';
import { KEEPALIVE_OPTIONS, WORK_METHOD } from '../../proto/transport.ts';

/** One stream to a controller. Reading throws if the stream breaks. */
export interface ControllerStream {
  messages: AsyncIterable<ControllerMessage>;
  send(message: WorkerMessage['message']): void;
  close(): void;
}

type Call = ClientDuplexStream<WorkerMessage, ControllerMessage>;

/** A Service may still route to a pod that is gone, and the kernel would keep trying it for two minutes. */
const CONNECT_TIMEOUT_MS = 3000;

/** Keeps a batch far below the controller's limit on message size, even when many reports are resent at once. */
const MAX_BATCH_REPORTS = 16;

const CHANNEL_OPTIONS: ChannelOptions = {
  ...KEEPALIVE_OPTIONS,
  // The default is 4 MiB. The controller bounds an assignment, whose inline texts can add up to more.
  'grpc.max_receive_message_length': -1,
  'grpc-node.flow_control_window': 4 * MiB,
  // `https_proxy` is meant for model calls, not for the connection to the controller.
  'grpc.enable_http_proxy': 0,
  // Otherwise a new channel could reuse a connection to a standby replica.
  'grpc.use_local_subchannel_pool': 1,
  // Skips a DNS TXT lookup.
  'grpc.service_config_disable_resolution': 1,
  // The session resends unacknowledged reports itself.
  'grpc.enable_retries': 0,
  'grpc.enable_channelz': 0,
};

/** Opens a stream on a new channel. A reused one would cache DNS for 30 s, and back off for up to 120 s. */
export async function connectToController(settings: WorkerSettings, address: string): Promise<ControllerStream> {
  const { controller, token } = settings;
  const metadata = new Metadata();
  metadata.set('authorization', `Bearer ${'file' in token ? readFileSync(token.file, 'utf8').trim() : token.value}`);
  const client = new Client(`dns:${address}`, credentials.createSsl(Buffer.from(controller.ca)), {
    ...CHANNEL_OPTIONS,
    'grpc.ssl_target_name_override': controller.serverName,
    'grpc.default_authority': controller.serverName,
  });
  const { path, requestSerialize, responseDeserialize } = WORK_METHOD;
  const call = client.makeBidiStreamRequest(path, requestSerialize, responseDeserialize, metadata);
  const close = (): void => {
    call.cancel();
    client.close();
  };
  const messages = readMessages(call);
  try {
    await waitUntilConnected(client, call);
  } catch (cause) {
    close();
    throw new Error(`can't reach the controller at ${address}: ${getErrorMessage(cause)}`, { cause });
  }
  return { messages, send: createSender(call), close };
}

/** Whether the controller rejected the worker's identity, so that reconnecting would fail the same way. */
export function isAuthError(error: unknown): boolean {
  const code = getErrorCode(error);
  return code === status.UNAUTHENTICATED || code === status.PERMISSION_DENIED;
}

/** `client.waitForReady` alone would wait out the timeout after a refused connection. The call fails at once. */
function waitUntilConnected(client: Client, call: Call): Promise<void> {
  return new Promise((resolve, reject) => {
    call.once('error', reject);
    const deadline = Date.now() + CONNECT_TIMEOUT_MS;
    client.waitForReady(deadline, (error) => (error ? reject(new Error('no answer')) : resolve()));
  });
}

/** Yields every message that arrived before the call ended, and then throws if it ended with an error. */
function readMessages(call: Call): AsyncIterable<ControllerMessage> {
  // The error may be emitted before anything iterates over the call.
  let failure: Error | undefined;
  call.on('error', (error) => (failure = error));
  return (async function* () {
    yield* call;
    if (failure) throw failure;
  })();
}

/** Batches the reports of one event loop turn, so that a step's last checkpoint and its result share one commit. */
function createSender(call: Call): ControllerStream['send'] {
  const reports: Report[] = [];
  const write = (message: WorkerMessage['message']): void => {
    if (call.writable) call.write({ message });
  };
  const flush = (): void => {
    if (reports.length > 0) write({ $case: 'reportBatch', value: { reports: reports.splice(0) } });
  };
  return (message) => {
    if (message?.$case !== 'report') {
      flush();
      return write(message);
    }
    reports.push(message.value);
    if (reports.length === 1) setImmediate(flush);
    if (reports.length === MAX_BATCH_REPORTS) flush();
  };
}

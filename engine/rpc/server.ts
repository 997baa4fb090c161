import { promisify } from 'node:util';
import { Server, ServerCredentials, status, type ServerDuplexStream } from '@grpc/grpc-js';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import { toAssignmentMessage } from '../../proto/assignment.ts';
import type { ControllerMessage, Hello, WorkerMessage } from '../../proto/generated/skillwave/v1/worker.ts';
import { KEEPALIVE_OPTIONS, MAX_REPORT_BYTES, PROTOCOL_VERSION, WORK_METHOD } from '../../proto/transport.ts';
import type { WorkerIdentity } from '../decide/reports.ts';
import type { RunDriver } from '../driver/driver.ts';
import { LEGACY_PROTOCOL_VERSION } from '../driver/legacy-worker.ts';
import type { ReportHandler } from '../driver/report-handler.ts';
import type { WorkerStream } from '../driver/worker-registry.ts';
import type { TlsCredentials } from './certificates.ts';
import { dispatchMessage } from './reports.ts';

/** What the server does with a worker after its Hello. */
export type WorkerAuthorization =
  | { kind: 'allow'; driver: RunDriver; caller: WorkerIdentity }
  | { kind: 'redirect'; address: string }
  /** The worker's run has ended. */
  | { kind: 'dismiss' }
  | { kind: 'deny'; why: string };

/** Decides which workers may connect. If a method throws, the server answers UNAVAILABLE and the worker retries. */
export interface WorkerAuthorizer<Identity> {
  /** Returns undefined if the token is invalid. */
  authenticate(token: string): Promise<Identity | undefined>;
  authorize(identity: Identity, hello: Hello): Promise<WorkerAuthorization>;
  onRejected?(reason: 'Unauthenticated' | 'PermissionDenied'): void;
}

type GrpcStream = ServerDuplexStream<WorkerMessage, ControllerMessage>;

const HELLO_DEADLINE_MS = 30_000;

/** Starts the gRPC server that workers connect to. Each stream is handed to the driver of the worker's run. */
export async function serveWorkers<Identity>(
  address: string,
  tls: TlsCredentials,
  authorizer: WorkerAuthorizer<Identity>,
): Promise<{ port: number; close(): void }> {
  const server = new Server({ ...KEEPALIVE_OPTIONS, 'grpc.max_receive_message_length': MAX_REPORT_BYTES });
  const work = (stream: GrpcStream): void => {
    serveStream(stream, authorizer).catch((error: unknown) => fail(stream, status.UNAVAILABLE, getErrorMessage(error)));
  };
  server.addService({ work: WORK_METHOD }, { work });
  const pair = { cert_chain: Buffer.from(tls.certificate), private_key: Buffer.from(tls.key) };
  const port = await promisify(server.bindAsync.bind(server))(address, ServerCredentials.createSsl(null, [pair]));
  return { port, close: () => server.forceShutdown() };
}

async function serveStream<Identity>(stream: GrpcStream, authorizer: WorkerAuthorizer<Identity>): Promise<void> {
  const deny = (reason: 'Unauthenticated' | 'PermissionDenied', why: string): void => {
    authorizer.onRejected?.(reason);
    fail(stream, reason === 'Unauthenticated' ? status.UNAUTHENTICATED : status.PERMISSION_DENIED, why);
  };
  // No message is read from a caller until its token is verified.
  const token = /^Bearer (\S+)$/.exec(String(stream.metadata.get('authorization')[0]))?.[1];
  const identity = token === undefined ? undefined : await authorizer.authenticate(token);
  if (identity === undefined) return deny('Unauthenticated', 'the token is missing, or is not that of a worker');

  const timeOut = (): void => fail(stream, status.UNAVAILABLE, 'timed out waiting for a Hello');
  const deadline = setTimeout(timeOut, HELLO_DEADLINE_MS).unref();
  let handler: ReportHandler | undefined;
  try {
    for await (const { message } of stream.iterator({ destroyOnReturn: false }) as AsyncIterable<WorkerMessage>) {
      clearTimeout(deadline);
      if (handler) {
        dispatchMessage(message, handler);
        continue;
      }
      if (message?.$case !== 'hello') return deny('PermissionDenied', 'the first message must be a Hello');
      const hello = message.value;
      if (![PROTOCOL_VERSION, LEGACY_PROTOCOL_VERSION].includes(hello.protocolVersion)) {
        const why = `this controller does not support worker protocol version ${hello.protocolVersion}`;
        return deny('PermissionDenied', `${why}. Start a new run, which uses the current image.`);
      }
      const authorization = await authorizer.authorize(identity, hello);
      if (authorization.kind === 'deny') return deny('PermissionDenied', authorization.why);
      if (authorization.kind === 'dismiss') return sendLast(stream, { $case: 'dismissal', value: { reason: 'Ended' } });
      if (authorization.kind === 'redirect') return sendLast(stream, { $case: 'redirect', value: authorization });
      handler = authorization.driver.connect(toWorkerStream(stream, authorization.caller, hello), hello.held);
    }
  } finally {
    clearTimeout(deadline);
    handler?.close();
  }
}

function toWorkerStream(stream: GrpcStream, caller: WorkerIdentity, { protocolVersion }: Hello): WorkerStream {
  const legacy = (json: string): Promise<void> => sendAndFlush(stream, { $case: 'legacyAssignment', value: { json } });
  return {
    ...caller,
    assign: (assignment) => sendAndFlush(stream, { $case: 'assignment', value: toAssignmentMessage(assignment) }),
    sendLegacyAssignment: protocolVersion === LEGACY_PROTOCOL_VERSION ? legacy : undefined,
    sendChunk: (value) => sendAndFlush(stream, { $case: 'blobChunk', value }),
    requestBlob: (name) => send(stream, { $case: 'blobRequest', value: { name } }),
    acknowledge: (value) => send(stream, { $case: 'acknowledgement', value }),
    revoke: (value) => send(stream, { $case: 'revocation', value }),
    suspend: (suspended) => send(stream, { $case: 'suspension', value: { suspended } }),
    dismiss: (reason) => sendLast(stream, { $case: 'dismissal', value: { reason } }),
    disconnect: () => fail(stream, status.UNAVAILABLE, 'reconnect'),
  };
}

const isOpen = (stream: GrpcStream): boolean => stream.writable && !stream.cancelled;

function send(stream: GrpcStream, message: ControllerMessage['message']): void {
  if (isOpen(stream)) stream.write({ message });
}

function sendAndFlush(stream: GrpcStream, message: ControllerMessage['message']): Promise<void> {
  return new Promise((resolve) => (isOpen(stream) ? stream.write({ message }, () => resolve()) : resolve()));
}

/** Sends a message and ends the stream. The argument of grpc-js's `end` is trailing metadata, not a message. */
function sendLast(stream: GrpcStream, message: ControllerMessage['message']): void {
  send(stream, message);
  if (isOpen(stream)) stream.end();
}

function fail(stream: GrpcStream, code: status, details: string): void {
  if (isOpen(stream)) stream.emit('error', { code, details });
}

import { promisify } from 'node:util';
import { Server, ServerCredentials, status } from '@grpc/grpc-js';
import type { ServerDuplexStream } from '@grpc/grpc-js';
import { messageOf } from '../../core/input/problem.ts';
import { WorkerServiceService } from '../../proto/generated/skillwave/v1/worker.ts';
import type { ControllerMessage, Hello, WorkerMessage } from '../../proto/generated/skillwave/v1/worker.ts';
import { keepalive, MAX_REPORT_BYTES } from '../../proto/transport.ts';
import type { Driver } from '../driver/driver.ts';
import type { Line, Peer } from '../driver/peer.ts';
import type { Caller } from '../engine/decision.ts';
import type { Credentials } from './certificates.ts';
import { pass, toAssignment } from './messages.ts';

/** Where a worker's Hello leads. */
export type Entrance =
  | { kind: 'enter'; driver: Driver; caller: Caller }
  | { kind: 'redirect'; address: string }
  /** Its run has ended. */
  | { kind: 'dismiss' }
  | { kind: 'deny'; why: string };

/** Decides who may come in. Whatever throws is answered as UNAVAILABLE, so that the worker dials again. */
export interface Gate<Identity> {
  /** Gives nothing for a token that proves nobody. */
  identify(token: string): Promise<Identity | undefined>;
  route(identity: Identity, hello: Hello): Promise<Entrance>;
  refused?(reason: 'Unauthenticated' | 'PermissionDenied'): void;
}

export interface WorkerServer {
  port: number;
  close(): void;
}

type Stream = ServerDuplexStream<WorkerMessage, ControllerMessage>;

const HELLO_DEADLINE_MS = 30_000;

export async function serveWorkers<Identity>(
  address: string,
  tls: Credentials,
  gate: Gate<Identity>,
): Promise<WorkerServer> {
  const server = new Server({ ...keepalive, 'grpc.max_receive_message_length': MAX_REPORT_BYTES });
  server.addService(WorkerServiceService, {
    work(stream: Stream) {
      serve(stream, gate).catch((error: unknown) => fail(stream, status.UNAVAILABLE, messageOf(error)));
    },
  });
  const pair = { cert_chain: Buffer.from(tls.certificate), private_key: Buffer.from(tls.key) };
  const port = await promisify(server.bindAsync.bind(server))(address, ServerCredentials.createSsl(null, [pair]));
  return { port, close: () => server.forceShutdown() };
}

async function serve<Identity>(stream: Stream, gate: Gate<Identity>): Promise<void> {
  const deny = (reason: 'Unauthenticated' | 'PermissionDenied', why: string): void => {
    gate.refused?.(reason);
    fail(stream, reason === 'Unauthenticated' ? status.UNAUTHENTICATED : status.PERMISSION_DENIED, why);
  };
  // Nothing is read from a caller until its token is proven.
  const token = /^Bearer (\S+)$/.exec(String(stream.metadata.get('authorization')[0]))?.[1];
  const identity = token === undefined ? undefined : await gate.identify(token);
  if (identity === undefined) return deny('Unauthenticated', 'the token is missing, or is not that of a worker');

  const deadline = setTimeout(() => fail(stream, status.UNAVAILABLE, 'no Hello came'), HELLO_DEADLINE_MS).unref();
  let line: Line | undefined;
  try {
    for await (const { message } of stream.iterator({ destroyOnReturn: false }) as AsyncIterable<WorkerMessage>) {
      clearTimeout(deadline);
      if (line) {
        pass(message, line);
        continue;
      }
      if (message?.$case !== 'hello') return deny('PermissionDenied', 'the first message must be a Hello');
      const entrance = await gate.route(identity, message.value);
      if (entrance.kind === 'deny') return deny('PermissionDenied', entrance.why);
      if (entrance.kind === 'dismiss') return sendLast(stream, { $case: 'dismissal', value: { reason: 'Ended' } });
      if (entrance.kind === 'redirect') return sendLast(stream, { $case: 'redirect', value: entrance });
      line = entrance.driver.connect(peerOf(stream, entrance.caller, message.value), message.value.held);
    }
  } finally {
    clearTimeout(deadline);
    line?.close();
  }
}

function peerOf(stream: Stream, caller: Caller, { takesBlobs }: Hello): Peer {
  return {
    ...caller,
    takesBlobs,
    assign: (brief) => sendAndFlush(stream, { $case: 'assignment', value: toAssignment(brief) }),
    sendChunk: (value) => sendAndFlush(stream, { $case: 'blobChunk', value }),
    requestBlob: (name) => send(stream, { $case: 'blobRequest', value: { name } }),
    acknowledge: (value) => send(stream, { $case: 'acknowledgement', value }),
    revoke: (value) => send(stream, { $case: 'revocation', value }),
    suspend: (suspended) => send(stream, { $case: 'suspension', value: { suspended } }),
    dismiss: (reason) => sendLast(stream, { $case: 'dismissal', value: { reason } }),
    drop: () => fail(stream, status.UNAVAILABLE, 'dial again'),
  };
}

const isOpen = (stream: Stream): boolean => stream.writable && !stream.cancelled;

function send(stream: Stream, message: ControllerMessage['message']): void {
  if (isOpen(stream)) stream.write({ message });
}

function sendAndFlush(stream: Stream, message: ControllerMessage['message']): Promise<void> {
  return new Promise((resolve) => (isOpen(stream) ? stream.write({ message }, () => resolve()) : resolve()));
}

/** Unlike a Node stream's, the argument of grpc-js's `end` is trailing metadata, and not a last message. */
function sendLast(stream: Stream, message: ControllerMessage['message']): void {
  send(stream, message);
  if (isOpen(stream)) stream.end();
}

function fail(stream: Stream, code: status, details: string): void {
  if (isOpen(stream)) stream.emit('error', { code, details });
}

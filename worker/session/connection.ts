// The client's side of one gRPC stream, on node:http2. Loading grpc-js for it would be a third of a worker's start.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, type ClientHttp2Session, type ClientHttp2Stream, type IncomingHttpHeaders } from 'node:http2';
import { unescape } from 'node:querystring';
import { connect as connectTls } from 'node:tls';
import { urlToHttpOptions } from 'node:url';
import { MiB } from '../../core/limits.ts';
import { getErrorCode, getErrorMessage } from '../../core/parse/diagnostics.ts';
import type { WorkerSettings } from '../../core/run/worker-settings.ts';
import { ControllerMessage, WorkerMessage, WorkerServiceService } from '../../proto/generated/skillwave/v1/worker.ts';
import { KEEPALIVE_OPTIONS } from '../../proto/transport.ts';

/** One stream to a controller. Reading throws when it breaks. */
export interface ControllerStream {
  messages: AsyncIterable<ControllerMessage>;
  send(message: WorkerMessage['message']): void;
  close(): void;
}

/** A Service may still lead to a pod that is gone, and then nothing answers at all. */
const CONNECT_MS = 3000;
const WINDOW_BYTES = 4 * MiB;

/** The gRPC statuses after which dialling again would only be refused again. */
const REFUSALS: ReadonlyMap<unknown, string> = new Map([
  [7, 'PERMISSION_DENIED'],
  [16, 'UNAUTHENTICATED'],
]);

/** Opens a connection of its own each time, so that no DNS answer or connection to a standby is inherited. */
export async function connectToController(
  { controller, token }: WorkerSettings,
  address: string,
): Promise<ControllerStream> {
  const bearer = 'file' in token ? readFileSync(token.file, 'utf8').trim() : token.value;
  const session = await connectTo(controller, address);
  const call = session.request({
    ':method': 'POST',
    ':path': WorkerServiceService.work.path,
    ':authority': controller.serverName,
    'content-type': 'application/grpc',
    te: 'trailers',
    authorization: `Bearer ${bearer}`,
  });
  return {
    messages: messagesOf(call),
    send(message) {
      if (!call.writable) return;
      // A last turn and its result leave in one packet, and so share the controller's write.
      if (!call.writableCorked) {
        call.cork();
        setImmediate(() => call.uncork());
      }
      call.write(framed(WorkerMessage.encode({ message }).finish()));
    },
    close: () => session.destroy(),
  };
}

export function isAuthError(error: unknown): boolean {
  return REFUSALS.has(getErrorCode(error));
}

async function connectTo(
  { ca, serverName }: WorkerSettings['controller'],
  address: string,
): Promise<ClientHttp2Session> {
  const { hostname, port } = urlToHttpOptions(new URL(`https://${address}`));
  const socket = connectTls({
    host: hostname ?? undefined,
    port: Number(port ?? 443),
    ca,
    servername: serverName,
    ALPNProtocols: ['h2'],
  });
  const session = connect(`https://${address}`, {
    createConnection: () => socket,
    settings: { enablePush: false, initialWindowSize: WINDOW_BYTES },
    // In megabytes. Many large reports may wait to be sent at once.
    maxSessionMemory: 2 ** 20,
  });
  // Its stream fails too, which is where that is heard.
  session.on('error', () => {});
  // Destroying the session would wait for the socket to connect, which the kernel tries for two minutes.
  const timer = setTimeout(() => socket.destroy(new Error('no answer')), CONNECT_MS);
  try {
    await once(session, 'connect');
  } catch (cause) {
    session.destroy();
    throw new Error(`can't reach the controller at ${address}: ${getErrorMessage(cause)}`, { cause });
  } finally {
    clearTimeout(timer);
  }
  session.setLocalWindowSize(WINDOW_BYTES);
  keepAlive(session);
  return session;
}

/** Nothing else tells of a peer that has vanished. */
function keepAlive(session: ClientHttp2Session): void {
  const ping = (): void => {
    if (session.destroyed) return;
    const silent = (): void => session.destroy(new Error('the controller answers no ping'));
    timer = setTimeout(silent, KEEPALIVE_OPTIONS['grpc.keepalive_timeout_ms']);
    session.ping((error) => {
      if (error) return;
      clearTimeout(timer);
      timer = setTimeout(ping, KEEPALIVE_OPTIONS['grpc.keepalive_time_ms']);
    });
  };
  let timer = setTimeout(ping, KEEPALIVE_OPTIONS['grpc.keepalive_time_ms']);
  session.once('close', () => clearTimeout(timer));
}

function messagesOf(call: ClientHttp2Stream): AsyncIterable<ControllerMessage> {
  // A call that fails before its first message has its status in the headers.
  let ending: IncomingHttpHeaders = {};
  for (const event of ['response', 'trailers']) call.once(event, (headers: IncomingHttpHeaders) => (ending = headers));
  call.on('error', () => {});
  return (async function* () {
    for await (const frame of unframed(call)) yield ControllerMessage.decode(frame);
    if (ending['grpc-status'] !== '0') throw errorOf(ending);
  })();
}

function errorOf({ 'grpc-status': status, 'grpc-message': message = '' }: IncomingHttpHeaders): Error {
  if (status === undefined) return new Error('the connection to the controller broke');
  const code = Number(status);
  const said = unescape(String(message));
  return Object.assign(new Error(`${REFUSALS.get(code) ?? `gRPC status ${code}`}: ${said}`), { code });
}

/** A gRPC message comes after a byte that says whether it is compressed, and its length. */
const HEADER_BYTES = 5;

export function framed(message: Uint8Array): Buffer {
  const frame = Buffer.allocUnsafe(HEADER_BYTES + message.length);
  frame.writeUInt8(0);
  frame.writeUInt32BE(message.length, 1);
  frame.set(message, HEADER_BYTES);
  return frame;
}

/** The whole messages in a stream's bytes. None is compressed, since the worker offers no encoding. */
export async function* unframed(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  // Joined only once a header or a message is complete, so that a large one is copied once.
  let held: Buffer[] = [];
  let bytes = 0;
  let needed = HEADER_BYTES;
  for await (const chunk of chunks) {
    held.push(chunk);
    bytes += chunk.length;
    if (bytes < needed) continue;
    let rest = Buffer.concat(held);
    while (rest.length >= (needed = HEADER_BYTES + (rest.length < HEADER_BYTES ? 0 : rest.readUInt32BE(1)))) {
      yield rest.subarray(HEADER_BYTES, needed);
      rest = rest.subarray(needed);
    }
    [held, bytes] = [[rest], rest.length];
  }
}

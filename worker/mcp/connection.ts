import { Client, ProtocolError, SdkError, SdkErrorCode, SdkHttpError } from '@modelcontextprotocol/client';
import type { RequestOptions } from '@modelcontextprotocol/client';
import { backoff, formatDuration, sleep, systemClock } from '../../core/clock.ts';
import { sha256Hex } from '../../core/digest.ts';
import { getErrorCode, getErrorMessage } from '../../core/parse/diagnostics.ts';
import { isCredentialName, stripUrlCredentials } from '../../core/run/services.ts';
import { truncate } from '../../core/text.ts';
import { StepFailure, type Attempt } from '../attempt/attempt.ts';
import { MAX_RETRY_AFTER_MS } from '../models/http.ts';
import type { Mask } from '../redact/mask.ts';
import type { Sandbox } from '../tools/shell.ts';
import type { ToolOutput } from '../tools/tool.ts';
import { MessageCodec, type McpServerTool } from './codec.ts';
import type { McpTarget } from './targets.ts';
import { HttpTransport, RunnerTransport, STREAM_ENDED } from './transports.ts';

export interface McpTimeouts {
  /** For connecting and listing the tools, over all tries. `npx` may have to download the server. */
  connectMs: number;
  /** For a call's response, or its next progress notification. */
  callMs: number;
  /** For a ping. One connection try over HTTP gets four times this. */
  pingMs: number;
}

export const defaultMcpTimeouts: Readonly<McpTimeouts> = { connectMs: 90_000, callMs: 120_000, pingMs: 5000 };

export interface McpConnectionOptions {
  attempt: Pick<Attempt, 'signal' | 'progress' | 'setActivity' | 'withoutStallTimeout'>;
  mask: Mask;
  /** Required for a stdio server. */
  sandbox?: Sandbox;
  timeouts: McpTimeouts;
}

export interface McpToolList {
  tools: McpServerTool[];
  /** The reason for each listed entry that can't be used. */
  unusable: string[];
  /** Covers the server's URL, its non-credential headers, its name and version, and its tools. */
  digest: string;
}

interface Session {
  client: Client;
  transport: RunnerTransport | HttpTransport;
  codec: MessageCodec;
  toolList: McpToolList;
  isClosed: boolean;
}

/** `restart` restarts the timeout. */
type TimedRequest<T> = (options: RequestOptions, restart: () => void) => Promise<T>;

/** A stdio server that exits during startup this many times is not started again. */
const MAX_STARTS = 3;

const NO_TIMEOUT_MS = 2 ** 31 - 1;

const STILL_LIMITED = `limits its rate for longer than ${formatDuration(MAX_RETRY_AFTER_MS)}`;

/** A connection to one MCP server. It reconnects on the next use after the session is lost. */
export class McpConnection {
  readonly id: string;
  readonly #target: McpTarget;
  readonly #options: McpConnectionOptions;
  #session?: Session;
  #connecting?: Promise<Session>;
  readonly #closing = new AbortController();
  /** The end of the latest wait after a 429. Timeouts count from then. */
  #throttledUntil = 0;

  constructor(target: McpTarget, options: McpConnectionOptions) {
    this.id = target.id;
    this.#target = target;
    this.#options = options;
  }

  async toolList(): Promise<McpToolList> {
    return (await this.#ensureSession()).toolList;
  }

  /** Returns the result, or an error for the model. Retries once if the call was not delivered or is read-only. */
  async call(tool: McpServerTool, input: Record<string, unknown>, stop: AbortSignal): Promise<ToolOutput> {
    const { attempt, timeouts } = this.#options;
    const server = `The MCP server "${this.id}"`;
    const failed = (text: string): ToolOutput => ({ text, isError: true });
    const signal = AbortSignal.any([attempt.signal, stop]);
    for (let isLast = false; ; isLast = true) {
      const session = await this.#ensureSession().catch((error: unknown) => {
        if (error instanceof StepFailure && error.failure.reason.startsWith('Mcp')) return error.message;
        throw error;
      });
      if (typeof session === 'string') return failed(`The call was not made. ${session}`);
      try {
        const { content, isError } = await this.#withTimeout(timeouts.callMs, signal, (options, restart) => {
          const onprogress = (): void => {
            restart();
            attempt.progress(`tool ${tool.name}`);
          };
          return session.client.callTool({ name: tool.name, arguments: input }, { ...options, onprogress });
        });
        // The codec has already joined the result into one text block.
        return { text: content[0]?.type === 'text' ? content[0].text : '', isError: isError === true };
      } catch (error) {
        signal.throwIfAborted();
        if (isErrorResponse(error)) return failed(`${server} answered with an error: ${describeError(error)}`);
        const why = this.#explain(session, error);
        if (getHttpStatus(error) === 429)
          return failed(`${server} ${STILL_LIMITED}: ${why}. The call changed nothing.`);
        if (!isTimeout(error) || !(await this.#answersPing(session))) await closeSession(session);
        const isSafeToRetry = wasNotDelivered(error) || tool.isReadOnly;
        if (isSafeToRetry && !isLast && !isTimeout(error)) continue;
        const advice = isSafeToRetry
          ? 'The call changed nothing.'
          : 'The call may have run, and was not repeated. Check whether it took effect before you call it again.';
        return failed(`${server} failed: ${why}. ${advice}`);
      }
    }
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#connecting?.catch(() => {});
    const session = this.#session;
    if (!session) return;
    if (session.transport instanceof HttpTransport && !session.isClosed) {
      // Terminating the session frees the server's resources, but is not worth a long wait.
      const ended = new AbortController();
      const end = (): void => ended.abort();
      session.transport.terminateSession().then(end, end);
      await sleep(systemClock, 1000, ended.signal);
    }
    await closeSession(session);
  }

  async #ensureSession(): Promise<Session> {
    if (this.#session && !this.#session.isClosed) return this.#session;
    this.#connecting ??= this.#connect().finally(() => (this.#connecting = undefined));
    return this.#connecting;
  }

  async #connect(): Promise<Session> {
    const { attempt, timeouts } = this.#options;
    const { id, address } = this.#target;
    const signal = AbortSignal.any([attempt.signal, this.#closing.signal]);
    const start = Date.now();
    const deadline = (): number =>
      Math.min(Math.max(start, this.#throttledUntil), start + MAX_RETRY_AFTER_MS) + timeouts.connectMs;
    attempt.progress(`connecting to MCP server ${id}`);
    for (let tries = 1; ; tries++) {
      // Try the legacy handshake first: most servers know only that one, and some fail when probed for the newer one.
      const session = this.#createSession(tries % 2 === 1 ? 'legacy' : 'auto');
      const { client, transport } = session;
      const left = Math.max(deadline() - Date.now(), timeouts.pingMs);
      const ms = address.kind === 'http' ? Math.min(left, 4 * timeouts.pingMs) : left;
      try {
        await this.#withTimeout(ms, signal, (options) => client.connect(transport, options));
        const { tools } = await this.#withTimeout(ms, signal, (options) => client.listTools(undefined, options));
        session.toolList = buildToolList(session, tools, this.#target);
        return (this.#session = session);
      } catch (error) {
        const why = this.#explain(session, error);
        await closeSession(session);
        signal.throwIfAborted();
        if (error instanceof StepFailure) throw error;
        if (getHttpStatus(error) === 429) {
          throw StepFailure.retryable('McpUnavailable', `The MCP server "${id}" ${STILL_LIMITED}: ${why}`);
        }
        const advice = findPermanentErrorAdvice(session, error, tries);
        if (advice)
          throw StepFailure.permanent('McpRefused', `The MCP server "${id}" can't be used: ${why}. ${advice}`);
        const isLate = Date.now() >= deadline();
        if (isLate || (address.kind === 'stdio' && tries >= MAX_STARTS)) {
          const within = isLate ? `within ${formatDuration(timeouts.connectMs)}` : `in ${tries} starts`;
          throw StepFailure.retryable('McpUnavailable', `The MCP server "${id}" was not ready ${within}: ${why}`);
        }
      }
      await sleep(systemClock, Math.max(backoff(tries, 100, 2000), this.#throttledUntil - Date.now()), signal);
    }
  }

  /** Runs a request with a timeout that, unlike the SDK's, is paused during a wait after a 429. */
  async #withTimeout<T>(ms: number, signal: AbortSignal, request: TimedRequest<T>): Promise<T> {
    const late = new AbortController();
    let since = Date.now();
    const check = (): void => {
      const left = Math.max(since, this.#throttledUntil) + ms - Date.now();
      if (left > 0) timer = setTimeout(check, left);
      else late.abort(new SdkError(SdkErrorCode.RequestTimeout, 'Request timed out'));
    };
    let timer = setTimeout(check, ms);
    const options = { signal: AbortSignal.any([signal, late.signal]), timeout: NO_TIMEOUT_MS };
    try {
      return await request(options, () => void (since = Date.now()));
    } finally {
      clearTimeout(timer);
    }
  }

  #waitForServer(ms: number, signal?: AbortSignal | null): Promise<void> {
    const { attempt } = this.#options;
    this.#throttledUntil = Math.max(this.#throttledUntil, Date.now() + ms);
    attempt.setActivity(`MCP server ${this.id}, which is rate-limiting requests`);
    return attempt.withoutStallTimeout(sleep(systemClock, ms, signal ?? this.#closing.signal));
  }

  #createSession(mode: 'legacy' | 'auto'): Session {
    const { address } = this.#target;
    const { sandbox, timeouts } = this.#options;
    const versionNegotiation = { mode, probe: { timeoutMs: timeouts.pingMs } };
    const client = new Client({ name: 'skillwave', version: '1' }, { versionNegotiation, logger: {} });
    const codec = new MessageCodec();
    const transport =
      address.kind === 'http'
        ? new HttpTransport(address, codec, (ms, signal) => this.#waitForServer(ms, signal))
        : sandbox && new RunnerTransport(sandbox, address, codec);
    if (!transport) throw new Error('a stdio server needs the runner');
    const toolList = { tools: [], unusable: [], digest: '' };
    const session: Session = { client, transport, codec, toolList, isClosed: false };
    client.onclose = () => void (session.isClosed = true);
    return session;
  }

  #explain({ transport }: Session, error: unknown): string {
    const description = truncate(this.#options.mask.text(describeError(error)).trim(), 2000);
    const mayHaveExited = transport instanceof RunnerTransport && !isErrorResponse(error);
    return mayHaveExited ? transport.explain(description) : description;
  }

  /** A server that still answers pings keeps its session, and so its state, after a slow call. */
  #answersPing({ client }: Session): Promise<boolean> {
    return client.ping({ timeout: this.#options.timeouts.pingMs }).then(() => true, isErrorResponse);
  }
}

/** `accepted` are the listed tools that the SDK kept. */
function buildToolList({ client, codec }: Session, accepted: { name: string }[], { address }: McpTarget): McpToolList {
  const names = new Set(accepted.map(({ name }) => name));
  const refused = [...codec.tools.keys()].filter((name) => !names.has(name));
  const url = address.kind === 'http' ? stripUrlCredentials(address.url) : undefined;
  // Like a query parameter, a header may select the tenant or the database.
  const headers = Object.entries(address.kind === 'http' ? address.headers : {})
    .filter(([header]) => !isCredentialName(header))
    .map(([header, value]) => `${header.toLowerCase()}: ${value}`)
    .toSorted();
  const { name, version } = client.getServerVersion() ?? {};
  const listings = [...codec.tools.values()].map(({ listing }) => listing).toSorted();
  return {
    tools: accepted.flatMap((tool) => codec.tools.get(tool.name) ?? []),
    unusable: [
      ...codec.nameless.map((listing) => `it has no name: ${listing}`),
      ...refused.map((tool) => `"${tool}" has an invalid x-mcp-header in its inputSchema`),
    ],
    digest: sha256Hex(JSON.stringify([url, headers, name, version, listings])),
  };
}

async function closeSession(session: Session): Promise<void> {
  session.isClosed = true;
  await Promise.allSettled([session.client.close(), session.transport.close()]);
}

/** Returns advice if a retry can't help. Except for 401 and 403, that is known only after trying both handshakes. */
function findPermanentErrorAdvice({ transport }: Session, error: unknown, tries: number): string | undefined {
  if (transport instanceof RunnerTransport) {
    return transport.failedToStart ? "Check its command, and that the step's image has that program." : undefined;
  }
  const status = getHttpStatus(error) ?? 500;
  if (status === 401 || status === 403) return 'Check its headers and the variables in them.';
  const isTransient = status >= 500 || status === 408;
  return isTransient || tries < 2 ? undefined : 'Check that its URL is a streamable HTTP endpoint, often /mcp.';
}

/** Error codes which prove that a request never reached the server. */
const NO_CONNECTION = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'EHOSTUNREACH', 'UND_ERR_CONNECT_TIMEOUT'];

function listCauses(error: unknown): unknown[] {
  const causes = [error];
  for (const cause of causes) if (cause instanceof Error && cause.cause && causes.length < 8) causes.push(cause.cause);
  return causes;
}

function getHttpStatus(error: unknown): number | undefined {
  return listCauses(error).find((cause) => cause instanceof SdkHttpError)?.status;
}

/** Whether the server responded with a JSON-RPC error. */
function isErrorResponse(error: unknown): boolean {
  return error instanceof ProtocolError && !error.message.includes(STREAM_ENDED);
}

function isTimeout(error: unknown): boolean {
  return error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout;
}

/** Whether the call is known not to have run. A restarted server answers an old session with 404 or 400. */
function wasNotDelivered(error: unknown): boolean {
  const status = getHttpStatus(error);
  if (status !== undefined) return status >= 400 && status < 500 && status !== 408;
  return listCauses(error).some((cause) => NO_CONNECTION.includes(String(getErrorCode(cause))));
}

function describeError(error: unknown): string {
  if (isTimeout(error)) return 'it gave no answer in time';
  const status = getHttpStatus(error);
  const message = getErrorMessage(listCauses(error).at(-1)) || String(getErrorCode(listCauses(error).at(-1)));
  return status === undefined ? message : `HTTP ${status}: ${message.replace('Error POSTing to endpoint: ', '')}`;
}

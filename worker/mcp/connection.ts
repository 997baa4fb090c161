import { Client, SdkError, SdkErrorCode, type RequestOptions } from '@modelcontextprotocol/client';
import { backoff, formatDuration, sleep, systemClock } from '../../core/clock.ts';
import { digestOf } from '../../core/digest.ts';
import { truncate } from '../../core/input/text.ts';
import { isCredentialName, withoutCredentials } from '../../core/rerun/services.ts';
import { StepFailure, type Attempt } from '../attempt.ts';
import type { Mask } from '../mask/mask.ts';
import { LONGEST_RETRY_AFTER_MS } from '../models/backoff.ts';
import type { Sandbox } from '../tools/sandbox.ts';
import type { ToolOutput } from '../tools/tool.ts';
import { describeFault, isAnswer, isTimeout, statusOf, wasNotDelivered } from './faults.ts';
import { HttpTransport } from './http.ts';
import { MessageCodec, type ServerTool } from './messages.ts';
import { RunnerTransport } from './stdio.ts';
import type { Target } from './targets.ts';

export interface Deadlines {
  /** To connect and list the tools, over all tries. `npx` may have to download the server. */
  connectMs: number;
  /** For a call's answer, or its next report of progress. */
  callMs: number;
  /** For a ping, and a quarter of what one try over HTTP gets. */
  pingMs: number;
}

export const usualDeadlines: Readonly<Deadlines> = { connectMs: 90_000, callMs: 120_000, pingMs: 5000 };

export interface Surroundings {
  attempt: Pick<Attempt, 'signal' | 'progress' | 'waiting' | 'excuse'>;
  mask: Mask;
  /** Needed for stdio. */
  sandbox?: Sandbox;
  deadlines: Deadlines;
}

/** What a server offers. */
export interface Offer {
  tools: ServerTool[];
  /** Why each other entry of its list can't be used. */
  unusable: string[];
  /** Changes with the server's address, the headers that hold no credential, its name and version, and its tools. */
  digest: string;
}

interface Link {
  client: Client;
  transport: RunnerTransport | HttpTransport;
  codec: MessageCodec;
  offer: Offer;
  isClosed: boolean;
}

/** A program that ends at its start this often will not do better. */
const MOST_STARTS = 3;

const NO_TIMEOUT_MS = 2 ** 31 - 1;

const STILL_LIMITED = `limits its rate for longer than ${formatDuration(LONGEST_RETRY_AFTER_MS)}`;

/** One server, connected to again whenever it has gone. */
export class Connection {
  readonly #target: Target;
  readonly #around: Surroundings;
  #link?: Link;
  #connecting?: Promise<Link>;
  readonly #closing = new AbortController();
  /** When the latest wait after a 429 ends. Time-outs count from then. */
  #throttledUntil = 0;

  constructor(target: Target, around: Surroundings) {
    this.#target = target;
    this.#around = around;
  }

  async offer(): Promise<Offer> {
    return (await this.#linked()).offer;
  }

  /**
   * The server's result, or what went wrong, for the model. A call is sent a second time only if it is known not to
   * have arrived, or if the server says that the tool only reads.
   */
  async call(tool: ServerTool, input: Record<string, unknown>, stop: AbortSignal): Promise<ToolOutput> {
    const { attempt, deadlines } = this.#around;
    const server = `The MCP server "${this.#target.id}"`;
    const failed = (text: string): ToolOutput => ({ text, isError: true });
    const signal = AbortSignal.any([attempt.signal, stop]);
    for (let isLast = false; ; isLast = true) {
      const link = await this.#linked().catch((error: unknown) => {
        if (error instanceof StepFailure && error.failure.reason.startsWith('Mcp')) return error.message;
        throw error;
      });
      if (typeof link === 'string') return failed(`The call was not made. ${link}`);
      try {
        const { content, isError } = await this.#within(deadlines.callMs, signal, (options, restart) => {
          const onprogress = (): void => {
            restart();
            attempt.progress(`tool ${tool.name}`);
          };
          return link.client.callTool({ name: tool.name, arguments: input }, { ...options, onprogress });
        });
        // The codec has made it one text.
        return { text: content[0]?.type === 'text' ? content[0].text : '', isError: isError === true };
      } catch (error) {
        signal.throwIfAborted();
        if (isAnswer(error)) return failed(`${server} answered with an error: ${describeFault(error)}`);
        const why = this.#explain(link, error);
        if (statusOf(error) === 429) return failed(`${server} ${STILL_LIMITED}: ${why}. The call changed nothing.`);
        if (!isTimeout(error) || !(await this.#answersPing(link))) await drop(link);
        const isHarmless = wasNotDelivered(error) || tool.isReadOnly;
        if (isHarmless && !isLast && !isTimeout(error)) continue;
        const advice = isHarmless
          ? 'The call changed nothing.'
          : 'The call may have run, and was not repeated. Check whether it took effect before you call it again.';
        return failed(`${server} failed: ${why}. ${advice}`);
      }
    }
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#connecting?.catch(() => {});
    const link = this.#link;
    if (!link) return;
    if (link.transport instanceof HttpTransport && !link.isClosed) {
      // It spares the server a dead session, and is not worth a long wait.
      const ended = new AbortController();
      const end = (): void => ended.abort();
      link.transport.terminateSession().then(end, end);
      await sleep(systemClock, 1000, ended.signal);
    }
    await drop(link);
  }

  async #linked(): Promise<Link> {
    if (this.#link && !this.#link.isClosed) return this.#link;
    this.#connecting ??= this.#connect().finally(() => (this.#connecting = undefined));
    return this.#connecting;
  }

  async #connect(): Promise<Link> {
    const { attempt, deadlines } = this.#around;
    const { id, address } = this.#target;
    const signal = AbortSignal.any([attempt.signal, this.#closing.signal]);
    const start = Date.now();
    const deadline = (): number =>
      Math.min(Math.max(start, this.#throttledUntil), start + LONGEST_RETRY_AFTER_MS) + deadlines.connectMs;
    attempt.progress(`connecting to MCP server ${id}`);
    for (let tries = 1; ; tries++) {
      // Most servers know only the older handshake, and some fail on a probe for the newer one.
      const link = this.#newLink(tries % 2 === 1 ? 'legacy' : 'auto');
      const left = Math.max(deadline() - Date.now(), deadlines.pingMs);
      const ms = address.kind === 'http' ? Math.min(left, 4 * deadlines.pingMs) : left;
      try {
        await this.#within(ms, signal, (options) => link.client.connect(link.transport, options));
        const { tools } = await this.#within(ms, signal, (options) => link.client.listTools(undefined, options));
        link.offer = describeOffer(link, tools, this.#target);
        return (this.#link = link);
      } catch (error) {
        const why = this.#explain(link, error);
        await drop(link);
        signal.throwIfAborted();
        if (error instanceof StepFailure) throw error;
        if (statusOf(error) === 429) {
          throw StepFailure.passing('McpUnavailable', `The MCP server "${id}" ${STILL_LIMITED}: ${why}`);
        }
        const mend = lastingFault(link, error, tries);
        if (mend) throw StepFailure.lasting('McpRefused', `The MCP server "${id}" can't be used: ${why}. ${mend}`);
        if (Date.now() >= deadline() || (address.kind === 'stdio' && tries >= MOST_STARTS)) {
          const within =
            Date.now() >= deadline() ? `within ${formatDuration(deadlines.connectMs)}` : `in ${tries} starts`;
          throw StepFailure.passing('McpUnavailable', `The MCP server "${id}" was not ready ${within}: ${why}`);
        }
      }
      await sleep(systemClock, Math.max(backoff(tries, 100, 2000), this.#throttledUntil - Date.now()), signal);
    }
  }

  /** Gives a request a time-out that, unlike the SDK's, does not run during a wait after a 429. */
  async #within<T>(
    ms: number,
    signal: AbortSignal,
    request: (options: RequestOptions, restart: () => void) => Promise<T>,
  ): Promise<T> {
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
    const { attempt } = this.#around;
    this.#throttledUntil = Math.max(this.#throttledUntil, Date.now() + ms);
    attempt.waiting(`MCP server ${this.#target.id}, which limits its rate`);
    return attempt.excuse(sleep(systemClock, ms, signal ?? this.#closing.signal));
  }

  #newLink(mode: 'legacy' | 'auto'): Link {
    const { address } = this.#target;
    const { sandbox, deadlines } = this.#around;
    const client = new Client(
      { name: 'skillwave', version: '1' },
      {
        versionNegotiation: { mode, probe: { timeoutMs: deadlines.pingMs } },
        logger: {},
      },
    );
    const codec = new MessageCodec();
    const transport =
      address.kind === 'http'
        ? new HttpTransport(address, codec, (ms, signal) => this.#waitForServer(ms, signal))
        : sandbox && new RunnerTransport(sandbox, address, codec);
    if (!transport) throw new Error('a stdio server needs the runner');
    const link: Link = { client, transport, codec, offer: { tools: [], unusable: [], digest: '' }, isClosed: false };
    client.onclose = () => void (link.isClosed = true);
    return link;
  }

  #explain({ transport }: Link, error: unknown): string {
    const fault = truncate(this.#around.mask.text(describeFault(error)).trim(), 2000);
    return transport instanceof RunnerTransport && !isAnswer(error) ? transport.explain(fault) : fault;
  }

  /** A server that is only slow in one call keeps its state. */
  #answersPing({ client }: Link): Promise<boolean> {
    return client.ping({ timeout: this.#around.deadlines.pingMs }).then(() => true, isAnswer);
  }
}

/** `accepted` are the tools that the SDK has kept of the list. */
function describeOffer({ client, codec }: Link, accepted: readonly { name: string }[], { address }: Target): Offer {
  const names = new Set(accepted.map(({ name }) => name));
  const refused = [...codec.tools.keys()].filter((name) => !names.has(name));
  const url = address.kind === 'http' ? withoutCredentials(address.url) : undefined;
  // A header may choose the tenant or the database, as a query parameter may.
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
    digest: digestOf(JSON.stringify([url, headers, name, version, listings])),
  };
}

async function drop(link: Link): Promise<void> {
  link.isClosed = true;
  await Promise.allSettled([link.client.close(), link.transport.close()]);
}

/** How to mend a fault that waiting won't. Another refusal counts only once both handshakes have been tried. */
function lastingFault({ transport }: Link, error: unknown, tries: number): string | undefined {
  if (transport instanceof RunnerTransport) {
    return transport.unstartable ? "Check its command, and that the step's image has that program." : undefined;
  }
  const status = statusOf(error) ?? 500;
  if (status === 401 || status === 403) return 'Check its headers and the variables in them.';
  const isPassing = status >= 500 || status === 408;
  return isPassing || tries < 2 ? undefined : 'Check that its URL is a streamable HTTP endpoint, often /mcp.';
}

import { Client, type CallToolResult, type Tool as ServerTool } from '@modelcontextprotocol/client';
import { backoff, formatDuration, sleep, systemClock } from '../../core/clock.ts';
import { truncate } from '../../core/input/text.ts';
import { StepFailure, type Attempt } from '../attempt.ts';
import type { Mask } from '../mask/mask.ts';
import type { Sandbox } from '../tools/sandbox.ts';
import { describeFault, isAnswer, isTimeout, statusOf, wasNotDelivered } from './faults.ts';
import { HttpTransport } from './http.ts';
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
  attempt: Pick<Attempt, 'signal' | 'progress'>;
  mask: Mask;
  /** Needed for stdio. */
  sandbox?: Sandbox;
  deadlines: Deadlines;
}

interface Link {
  client: Client;
  transport: RunnerTransport | HttpTransport;
  tools: ServerTool[];
  isClosed: boolean;
}

/** A program that ends at its start this often will not do better. */
const MOST_STARTS = 3;

/** One server, connected to again whenever it has gone. */
export class Connection {
  readonly #target: Target;
  readonly #around: Surroundings;
  #link?: Link;
  #connecting?: Promise<Link>;
  readonly #closing = new AbortController();

  constructor(target: Target, around: Surroundings) {
    this.#target = target;
    this.#around = around;
  }

  async tools(): Promise<ServerTool[]> {
    return (await this.#linked()).tools;
  }

  /**
   * The server's result, or what to tell the model. A call is sent a second time only if it is known not to have
   * arrived, or if the server says that the tool only reads.
   */
  async call(tool: ServerTool, input: Record<string, unknown>, stop: AbortSignal): Promise<CallToolResult | string> {
    const { attempt, deadlines } = this.#around;
    const server = `The MCP server "${this.#target.id}"`;
    const onprogress = (): void => attempt.progress(`tool ${tool.name}`);
    const signal = AbortSignal.any([attempt.signal, stop]);
    const options = { signal, timeout: deadlines.callMs, resetTimeoutOnProgress: true, onprogress };
    for (let isLast = false; ; isLast = true) {
      const link = await this.#linked().catch((error: unknown) => {
        if (error instanceof StepFailure && error.failure.reason.startsWith('Mcp')) return error.message;
        throw error;
      });
      if (typeof link === 'string') return `The call was not made. ${link}`;
      try {
        return await link.client.callTool({ name: tool.name, arguments: input }, options);
      } catch (error) {
        signal.throwIfAborted();
        const why = this.#explain(link, error);
        if (isAnswer(error)) return `${server} answered with an error: ${why}`;
        if (!isTimeout(error) || !(await this.#answersPing(link))) await drop(link);
        const isHarmless = wasNotDelivered(error) || tool.annotations?.readOnlyHint === true;
        if (isHarmless && !isLast && !isTimeout(error)) continue;
        const advice = isHarmless
          ? 'The call changed nothing.'
          : 'The call may have run, and was not repeated. Check whether it took effect before you call it again.';
        return `${server} failed: ${why}. ${advice}`;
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
    const deadline = Date.now() + deadlines.connectMs;
    attempt.progress(`connecting to MCP server ${id}`);
    for (let tries = 1; ; tries++) {
      // Most servers know only the older handshake, and some fail on a probe for the newer one.
      const link = this.#newLink(tries % 2 === 1 ? 'legacy' : 'auto');
      const left = Math.max(deadline - Date.now(), deadlines.pingMs);
      const options = { signal, timeout: address.kind === 'http' ? Math.min(left, 4 * deadlines.pingMs) : left };
      try {
        await link.client.connect(link.transport, options);
        link.tools = (await link.client.listTools(undefined, options)).tools;
        return (this.#link = link);
      } catch (error) {
        const why = this.#explain(link, error);
        await drop(link);
        signal.throwIfAborted();
        if (error instanceof StepFailure) throw error;
        const mend = lastingFault(link, error, tries);
        if (mend) throw StepFailure.lasting('McpRefused', `The MCP server "${id}" can't be used: ${why}. ${mend}`);
        if (Date.now() >= deadline || (address.kind === 'stdio' && tries >= MOST_STARTS)) {
          const within =
            Date.now() >= deadline ? `within ${formatDuration(deadlines.connectMs)}` : `in ${tries} starts`;
          throw StepFailure.passing('McpUnavailable', `The MCP server "${id}" was not ready ${within}: ${why}`);
        }
      }
      await sleep(systemClock, backoff(tries, 100, 2000), signal);
    }
  }

  #newLink(mode: 'legacy' | 'auto'): Link {
    const { address } = this.#target;
    const { sandbox, deadlines } = this.#around;
    const client = new Client(
      { name: 'skillwave', version: '1' },
      {
        versionNegotiation: { mode, probe: { timeoutMs: deadlines.pingMs } },
        logger: {},
        // A result goes to a model as text. Refusing it for its shape would hide that the call has run.
        jsonSchemaValidator: {
          getValidator: () => (data) => ({ valid: true, data: data as never, errorMessage: undefined }),
        },
      },
    );
    const transport =
      address.kind === 'http' ? new HttpTransport(address) : sandbox && new RunnerTransport(sandbox, address);
    if (!transport) throw new Error('a stdio server needs the runner');
    const link: Link = { client, transport, tools: [], isClosed: false };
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
  const isPassing = status >= 500 || status === 408 || status === 429;
  return isPassing || tries < 2 ? undefined : 'Check that its URL is a streamable HTTP endpoint, often /mcp.';
}

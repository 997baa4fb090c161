import type { Catalog, McpServer } from '../../core/catalog/catalog.ts';
import type { Environment } from '../../core/environment.ts';
import { StepFailure } from '../attempt/attempt.ts';
import { AgentKeys } from '../redact/known-secrets.ts';
import { Mask } from '../redact/mask.ts';
import { defaultMcpTimeouts, McpConnection } from './connection.ts';
import { resolveMcpTarget } from './targets.ts';

const PROBE_TIMEOUT_MS = 10_000;

/**
 * Returns the digest that a step would record for an HTTP server. Returns undefined if the server can't be reached in
 * time, or needs a variable that `env` lacks, such as one from a step's own Secrets.
 */
export async function probeMcpServer(
  server: McpServer,
  catalog: Catalog,
  env: Environment,
  stop: AbortSignal,
): Promise<string | undefined> {
  const signal = AbortSignal.any([stop, AbortSignal.timeout(PROBE_TIMEOUT_MS)]);
  const warnings: string[] = [];
  const mask = new Mask();
  let connection: McpConnection | undefined;
  try {
    const attempt = { env, warn: (message: string) => void warnings.push(message) };
    const target = resolveMcpTarget(server, env, { attempt, mask, keys: new AgentKeys(catalog, env) });
    if (warnings.length > 0) return undefined;
    const quiet = { signal, progress() {}, setActivity() {}, withoutStallTimeout: <T>(wait: Promise<T>) => wait };
    // Unlike a step, a probe does not wait long for a server that is down.
    const timeouts = { ...defaultMcpTimeouts, connectMs: 2000 };
    connection = new McpConnection(target, { attempt: quiet, mask, timeouts });
    return (await connection.toolList()).digest;
  } catch (error) {
    if (error instanceof StepFailure || signal.aborted) return undefined;
    throw error;
  } finally {
    await connection?.close();
  }
}

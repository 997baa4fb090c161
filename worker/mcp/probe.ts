import type { Catalog, McpServer } from '../../core/catalog/catalog.ts';
import type { Environment } from '../../core/environment.ts';
import { StepFailure } from '../attempt.ts';
import { AgentKeys } from '../mask/agent-keys.ts';
import { Mask } from '../mask/mask.ts';
import { Connection, usualDeadlines } from './connection.ts';
import { targetOf } from './targets.ts';

const PROBE_MS = 10_000;

/**
 * Lists the tools of an HTTP server outside any step, and gives the digest that a step would record. Undefined where
 * the server can't be reached in time, or needs a variable that `env` lacks, such as one of a step's own Secrets.
 */
export async function probeServer(
  server: McpServer,
  catalog: Catalog,
  env: Environment,
  stop: AbortSignal,
): Promise<string | undefined> {
  const signal = AbortSignal.any([stop, AbortSignal.timeout(PROBE_MS)]);
  const lacking: string[] = [];
  const mask = new Mask();
  let connection: Connection | undefined;
  try {
    const attempt = { env, warn: (message: string) => void lacking.push(message) };
    const target = targetOf(server, env, { attempt, mask, keys: new AgentKeys(catalog, env) });
    if (lacking.length > 0) return undefined;
    const quiet = { signal, progress() {}, waiting() {}, excuse: <T>(wait: Promise<T>) => wait };
    // A server that is down is not waited for as a step would.
    connection = new Connection(target, { attempt: quiet, mask, deadlines: { ...usualDeadlines, connectMs: 2000 } });
    return (await connection.offer()).digest;
  } catch (error) {
    if (error instanceof StepFailure || signal.aborted) return undefined;
    throw error;
  } finally {
    await connection?.close();
  }
}

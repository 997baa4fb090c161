import { closeSync, openSync, readdirSync, readFileSync, readSync } from 'node:fs';
import { join } from 'node:path';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { digestOf } from '../../core/digest.ts';
import { firstSet, type Environment } from '../../core/environment.ts';
import { mountedCatalog } from '../agent/mounted-catalog.ts';
import { resolveEndpoint, type Endpoint } from '../models/endpoint.ts';
import { rehearseCall } from './call.ts';
import { rehearseStep } from './step.ts';

/** How a snapshot's root part begins. */
const ROOT = Buffer.from('{"format":');

/**
 * Runs a step's code once, for a worker that would otherwise only wait: most of a first step's time goes to compiling.
 * Nothing leaves the process. It stops between its parts once `signal` tells of real work.
 */
export async function warmUp(env: Environment, signal: AbortSignal): Promise<void> {
  const catalog = findCatalog(env);
  if (!catalog) return;
  const endpoints = new Map(endpointsOf(catalog, env).map((endpoint) => [endpoint.api, endpoint]));
  for (const endpoint of endpoints.values()) if (!signal.aborted) await rehearseCall(endpoint, signal);
  if (!signal.aborted) await rehearseStep(catalog, env, signal);
}

/** A worker learns its catalog's digest only with an assignment. */
function findCatalog(env: Environment): Catalog | undefined {
  const folder = firstSet(env, 'SKILLWAVE_CATALOG_DIR');
  const parts = folder ? readdirSync(folder).filter((name) => /^[\da-f]+$/.test(name)) : [];
  const root = parts.map((name) => join(folder ?? '', name)).find(isRoot);
  return root === undefined ? undefined : mountedCatalog(digestOf(readFileSync(root)), env);
}

function isRoot(path: string): boolean {
  const [file, start] = [openSync(path, 'r'), Buffer.alloc(ROOT.length)];
  try {
    readSync(file, start);
    return start.equals(ROOT);
  } finally {
    closeSync(file);
  }
}

/** Not those of fallbacks, which are seldom called. An agent without one fails in the step that uses it. */
function endpointsOf({ agents }: Catalog, env: Environment): Endpoint[] {
  const fallbacks = new Set([...agents.values()].map(({ fallback }) => fallback));
  return [...agents.values()].flatMap((agent) => {
    try {
      return fallbacks.has(agent.id) ? [] : resolveEndpoint(agent, env);
    } catch {
      return [];
    }
  });
}

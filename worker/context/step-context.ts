import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Agent } from '../../core/catalog/agent.ts';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { openCatalogSnapshot } from '../../core/catalog/pack/read.ts';
import { getFirstEnv, type Environment } from '../../core/environment.ts';
import { getErrorCode, getErrorMessage } from '../../core/parse/diagnostics.ts';
import { StepFailure, type Attempt } from '../attempt/attempt.ts';
import type { Model } from '../models/model.ts';
import { openModel } from '../models/open.ts';
import type { AgentKeys } from '../redact/known-secrets.ts';
import type { Mask } from '../redact/mask.ts';

/** What an agent, script or plan step needs in order to run. */
export interface StepContext {
  attempt: Attempt;
  catalog: Catalog;
  mask: Mask;
  keys: AgentKeys;
  /** Becomes `StepResult.services`. Code that connects to a server adds an entry. */
  services: Record<string, string>;
  /** Opens the model of a catalog agent, with its fallbacks. The model is cached for the attempt. */
  openAgentModel(id: string): Promise<Model>;
}

/** Implements `StepContext.openAgentModel`. A cycle of fallbacks ends at the first agent that repeats. */
export function createModelOpener(attempt: Attempt, catalog: Catalog): StepContext['openAgentModel'] {
  const opened = new Map<string, Promise<Model>>();
  const open = async (id: string): Promise<Model> => {
    const agent = getStepAgent(attempt, catalog, id);
    const fallbacks: Agent[] = [];
    for (let next = agent.fallback; next !== undefined; next = fallbacks.at(-1)?.fallback) {
      const fallback = getStepAgent(attempt, catalog, next);
      if (fallback === agent || fallbacks.includes(fallback)) break;
      fallbacks.push(fallback);
    }
    return openModel(agent, attempt.env, { fallbacks });
  };
  return (id) => {
    const model = opened.get(id) ?? open(id);
    opened.set(id, model);
    return model;
  };
}

export function getStepAgent(attempt: Attempt, catalog: Catalog, name: string): Agent {
  const { id } = attempt.assignment.step.spec;
  const agent = catalog.agents.get(name);
  if (agent) return agent;
  throw StepFailure.permanent('UnknownAgent', `Step "${id}" names the agent "${name}", which its catalog lacks.`);
}

/** All attempts in a shared worker use the same immutable snapshot. */
let cached: { folder: string; digest: string; catalog: Catalog } | undefined;

/**
 * Opens the run's catalog snapshot from the directory that the launcher mounted. A part that is missing or fails its
 * digest check is a permanent failure, either now or when it is first read: parts are immutable, so a retry would fail
 * the same way.
 */
export function openMountedCatalog(digest: string, env: Environment): Catalog {
  const folder = getFirstEnv(env, 'SKILLWAVE_CATALOG_DIR');
  if (!folder) {
    const message = "SKILLWAVE_CATALOG_DIR is not set, so the worker can't find the run's catalog.";
    throw StepFailure.permanent('CatalogMissing', message);
  }
  if (cached?.folder !== folder || cached.digest !== digest) {
    const catalog = failIfCorrupt(() => openCatalogSnapshot(digest, (name) => readPart(join(folder, name))));
    cached = { folder, digest, catalog: { ...catalog, read: (file) => failIfCorrupt(() => catalog.read(file)) } };
  }
  return cached.catalog;
}

function readPart(path: string): Uint8Array | undefined {
  try {
    return readFileSync(path);
  } catch (error) {
    if (getErrorCode(error) === 'ENOENT') return undefined;
    throw StepFailure.retryable('CatalogUnreadable', `The run's catalog could not be read: ${getErrorMessage(error)}`);
  }
}

function failIfCorrupt<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (error instanceof StepFailure) throw error;
    const fix = "The run's snapshot of it was changed or deleted. Start a new run, which takes its own.";
    throw StepFailure.permanent('CatalogCorrupt', `${getErrorMessage(error)} ${fix}`);
  }
}

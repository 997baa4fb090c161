import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { openSnapshot } from '../../core/catalog/snapshot.ts';
import { firstSet, type Environment } from '../../core/environment.ts';
import { codeOf, messageOf } from '../../core/input/problem.ts';
import { StepFailure } from '../attempt.ts';

/** A shared worker's attempts all use one snapshot, which never changes. */
let latest: { folder: string; digest: string; catalog: Catalog } | undefined;

/**
 * The run's snapshot, from the folder that the launcher filled. A part that is absent or fails its digest is a lasting
 * failure, now or when its content is first read: parts are immutable, so the next attempt would get the same.
 */
export function mountedCatalog(digest: string, env: Environment): Catalog {
  const folder = firstSet(env, 'SKILLWAVE_CATALOG_DIR');
  if (!folder) {
    const message = "SKILLWAVE_CATALOG_DIR is not set, so the worker can't find the run's catalog.";
    throw StepFailure.lasting('CatalogMissing', message);
  }
  if (latest?.folder !== folder || latest.digest !== digest) {
    const catalog = checked(() => openSnapshot(digest, (name) => readPart(join(folder, name))));
    latest = { folder, digest, catalog: { ...catalog, read: (file) => checked(() => catalog.read(file)) } };
  }
  return latest.catalog;
}

function readPart(path: string): Uint8Array | undefined {
  try {
    return readFileSync(path);
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw StepFailure.passing('CatalogUnreadable', `The run's catalog could not be read: ${messageOf(error)}`);
  }
}

function checked<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (error instanceof StepFailure) throw error;
    const mend = "The run's snapshot of it was changed or deleted. Start a new run, which takes its own.";
    throw StepFailure.lasting('CatalogCorrupt', `${messageOf(error)} ${mend}`);
  }
}

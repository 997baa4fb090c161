import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const FOLDERS = ['agent_skills', 'agent_providers', 'agent_tools'];

/** Returns the catalog in `config` as the data of one ConfigMap, in the format that users write by hand. */
export function shippedCatalogData(config: string): Record<string, string> {
  const data = new Map<string, string>();
  for (const folder of FOLDERS) {
    for (const entry of readdirSync(join(config, folder), { withFileTypes: true })) {
      const path = join(config, folder, entry.name);
      if (!entry.isFile()) throw new Error(`${path} is not a file, and a ConfigMap has no folders. Move its files up.`);
      if (data.has(entry.name)) throw new Error(`${path} has the name of another file in the ConfigMap. Rename it.`);
      data.set(entry.name, readFileSync(path, 'utf8'));
    }
  }
  return Object.fromEntries([...data].sort(([a], [b]) => (a < b ? -1 : 1)));
}

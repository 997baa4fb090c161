import type { Catalog } from './catalog.ts';
import type { Index } from './pack/format.ts';
import { openIndex, readIndex, verifiedParts } from './pack/read.ts';
import type { ReadPart } from './pack/read.ts';
import { writePack } from './pack/write.ts';
import type { Snapshot } from './pin.ts';

/** The ids of each kind that a run can use. */
export interface Use {
  skills: Iterable<string>;
  agents: Iterable<string>;
  mcpServers?: Iterable<string>;
  tools?: Iterable<string>;
}

/** Packs what a run can use, and nothing else. Every id must be in the catalog. */
export function takeSnapshot(catalog: Catalog, use: Use | 'all'): Snapshot {
  const idsOf = (kind: keyof Use): Iterable<string> => (use === 'all' ? catalog[kind].keys() : (use[kind] ?? []));
  return writePack(catalog, {
    skills: pick(catalog.skills, idsOf('skills')),
    agents: pick(catalog.agents, idsOf('agents')),
    mcpServers: pick(catalog.mcpServers, idsOf('mcpServers')),
    tools: pick(catalog.tools, idsOf('tools')),
    problems: [],
  });
}

/** Reads the index now, and a file's parts when the file is read. Whatever is missing or altered throws. */
export function openSnapshot(digest: string, readPart: ReadPart): Catalog {
  const part = verifiedParts(readPart);
  return openIndex(digest, readIndex(digest, part) as Index, part);
}

function pick<T>(entries: ReadonlyMap<string, T>, ids: Iterable<string>): T[] {
  return [...new Set(ids)].map((id) => {
    const entry = entries.get(id);
    if (!entry) throw new Error(`A snapshot is to hold "${id}", which the catalog lacks.`);
    return entry;
  });
}

import { qualifySkillId, withQualifiedId } from './catalog.ts';
import type { Catalog, CatalogAgent, FileRef, McpServer, Skill } from './catalog.ts';
import { parseNotLoaded, type EntryNoun } from './errors.ts';

/** Merges catalog layers. An entry in a later layer overrides an earlier one with the same id. */
export function mergeCatalogs(layers: readonly Catalog[]): Catalog {
  let layerByDigest: ReadonlyMap<string, Catalog> | undefined;
  const findLayer = (file: FileRef): Catalog => {
    layerByDigest ??= indexLayersByDigest(layers);
    const owningLayer = layerByDigest.get(file.digest);
    if (!owningLayer) throw new Error(`The catalog holds no file with the digest ${file.digest}.`);
    return owningLayer;
  };
  return {
    skills: mergeEntries(layers, 'skill', ({ skills }) => skills, replaceSkill),
    agents: mergeEntries(layers, 'agent', ({ agents }) => agents),
    mcpServers: mergeEntries(layers, 'MCP server', ({ mcpServers }) => mcpServers),
    tools: mergeEntries(layers, 'tool', ({ tools }) => tools),
    libraries: new Map(layers.flatMap((layer) => [...layer.libraries])),
    problems: layers.flatMap((layer) => layer.problems),
    read: (file) => findLayer(file).read(file),
    readStored: (file) => findLayer(file).readStored?.(file),
  };
}

/** An override that failed to load still hides the entry below it, so that no run uses the replaced entry. */
function mergeEntries<T extends { id: string }>(
  layers: readonly Catalog[],
  noun: EntryNoun,
  getEntries: (layer: Catalog) => ReadonlyMap<string, T>,
  replace: (entry: T, replaced: T) => T[] = (entry) => [entry],
): Map<string, T> {
  const merged = new Map<string, T>();
  for (const layer of layers) {
    const entries = getEntries(layer);
    for (const failed of merged.size > 0 ? layer.problems.map(parseNotLoaded) : []) {
      if (failed?.noun === noun && !entries.has(failed.id)) merged.delete(failed.id);
    }
    for (const [id, entry] of entries) {
      const replaced = merged.get(id);
      for (const kept of replaced ? replace(entry, replaced) : [entry]) merged.set(kept.id, kept);
    }
  }
  return merged;
}

/** A skill from a different plugin is not an override: the earlier skill is kept as `PLUGIN:ID`. */
function replaceSkill(skill: Skill, replaced: Skill): Skill[] {
  if (skill.plugin === undefined || replaced.plugin === undefined || skill.plugin === replaced.plugin) {
    return [inheritRouting(skill, replaced)];
  }
  const duplicates = `the skill "${skill.id}" is in two plugins. The one in "${skill.plugin}" is used; name the other "${qualifySkillId(replaced)}".`;
  const renamed = { ...withQualifiedId(replaced), duplicates: undefined };
  return [renamed, { ...skill, duplicates: skill.duplicates ?? duplicates }];
}

/** A `SKILL.md` has no routing or planner fields, so it inherits those of the skill that it overrides. */
export function inheritRouting(skill: Skill, replaced: Skill | undefined): Skill {
  if (!replaced || skill.format !== 'SKILL.md' || !hasRouting(replaced) || hasRouting(skill)) return skill;
  const { keywords, capabilities, goodFor, plannerHint } = replaced;
  return { ...skill, keywords, capabilities, goodFor, plannerHint };
}

function hasRouting({ keywords, capabilities, goodFor, plannerHint }: Skill): boolean {
  return keywords.length > 0 || Boolean(capabilities ?? goodFor ?? plannerHint);
}

/** Creates a layer that has only agents, such as those that a Workflow declares. */
export function createAgentLayer(agents: readonly CatalogAgent[]): Catalog {
  return { ...mergeCatalogs([]), agents: new Map(agents.map((agent) => [agent.id, agent])) };
}

export function createMcpLayer(servers: readonly McpServer[]): Catalog {
  return { ...mergeCatalogs([]), mcpServers: new Map(servers.map((server) => [server.id, server])) };
}

function indexLayersByDigest(layers: readonly Catalog[]): Map<string, Catalog> {
  const layerByDigest = new Map<string, Catalog>();
  for (const layer of layers) {
    for (const { body } of layer.skills.values()) layerByDigest.set(body.digest, layer);
    for (const library of layer.libraries.values()) {
      for (const { digest } of library.values()) layerByDigest.set(digest, layer);
    }
  }
  return layerByDigest;
}

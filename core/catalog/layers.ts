import type { Catalog, CatalogAgent, FileRef, McpServer } from './catalog.ts';

/** Lays catalogs over each other. A later one's entry replaces an earlier one's with the same id, whole. */
export function mergeCatalogs(layers: readonly Catalog[]): Catalog {
  let holders: ReadonlyMap<string, Catalog> | undefined;
  const holderOf = (file: FileRef): Catalog => {
    holders ??= holdersByDigest(layers);
    const holder = holders.get(file.digest);
    if (!holder) throw new Error(`The catalog holds no file with the digest ${file.digest}.`);
    return holder;
  };
  return {
    skills: new Map(layers.flatMap((layer) => [...layer.skills])),
    agents: new Map(layers.flatMap((layer) => [...layer.agents])),
    mcpServers: new Map(layers.flatMap((layer) => [...layer.mcpServers])),
    tools: new Map(layers.flatMap((layer) => [...layer.tools])),
    libraries: new Map(layers.flatMap((layer) => [...layer.libraries])),
    problems: layers.flatMap((layer) => layer.problems),
    read: (file) => holderOf(file).read(file),
    readStored: (file) => holderOf(file).readStored?.(file),
  };
}

/** A layer of agents alone, such as a Workflow's own. */
export function agentLayer(agents: readonly CatalogAgent[]): Catalog {
  return { ...mergeCatalogs([]), agents: new Map(agents.map((agent) => [agent.id, agent])) };
}

export function mcpLayer(servers: readonly McpServer[]): Catalog {
  return { ...mergeCatalogs([]), mcpServers: new Map(servers.map((server) => [server.id, server])) };
}

function holdersByDigest(layers: readonly Catalog[]): Map<string, Catalog> {
  const holders = new Map<string, Catalog>();
  for (const layer of layers) {
    for (const { body } of layer.skills.values()) holders.set(body.digest, layer);
    for (const library of layer.libraries.values()) {
      for (const { digest } of library.values()) holders.set(digest, layer);
    }
  }
  return holders;
}

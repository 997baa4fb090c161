import { count } from '../input/text.ts';
import type { Catalog } from './catalog.ts';

export function isEmpty({ skills, agents, mcpServers, tools }: Catalog): boolean {
  return skills.size + agents.size + mcpServers.size + tools.size === 0;
}

/** `3 skills, 1 agent and 2 MCP servers`. */
export function describeContents({ skills, agents, mcpServers, tools }: Catalog): string {
  const parts = [
    count(skills.size, 'skill'),
    count(agents.size, 'agent'),
    ...(mcpServers.size > 0 ? [count(mcpServers.size, 'MCP server')] : []),
    ...(tools.size > 0 ? [count(tools.size, 'tool')] : []),
  ];
  return `${parts.slice(0, -1).join(', ')} and ${parts.at(-1)}`;
}

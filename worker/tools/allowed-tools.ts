import type { Skill } from '../../core/catalog/catalog.ts';

/** The names that other agents' skills use for each built-in tool. */
const OTHER_NAMES: Readonly<Record<string, readonly string[]>> = {
  read: ['read', 'grep', 'glob', 'ls', 'notebookread'],
  edit: ['edit', 'write', 'multiedit', 'notebookedit'],
  shell: ['shell', 'bash'],
};

/**
 * A warning where a skill lists `allowed-tools` that the step lacks. The list never grants a tool.
 * `has` holds the step's built-in tools, its MCP servers' ids and their tools' own names.
 */
export function lackingTools(step: string, { id, allowedTools }: Skill, has: ReadonlySet<string>): string | undefined {
  const names = new Set(allowedTools.map((item) => item.replace(/\(.*/s, '').trim()));
  const lacking = [...names].filter((name) => !isMet(name, has));
  if (lacking.length === 0) return undefined;
  const builtIn = [...new Set(lacking.flatMap((name) => builtInFor(name) ?? []))];
  const mend = builtIn.length > 0 ? `Add ${builtIn.join(', ')} to its tools.` : 'An MCP server may supply them.';
  return `Skill "${id}" lists allowed-tools that step "${step}" lacks: ${lacking.join(', ')}. ${mend}`;
}

function builtInFor(name: string): string | undefined {
  return Object.keys(OTHER_NAMES).find((tool) => OTHER_NAMES[tool]?.includes(name.toLowerCase()));
}

function isMet(name: string, has: ReadonlySet<string>): boolean {
  const [, server, tool] = /^mcp__(.+?)(?:__(.+))?$/.exec(name) ?? [];
  return name === '*' || [name, builtInFor(name), server, tool].some((one) => one !== undefined && has.has(one));
}

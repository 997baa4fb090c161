import type { StepSpec } from '../../core/api/step.ts';
import type { Skill } from '../../core/catalog/catalog.ts';
import type { SkillUse } from '../../core/catalog/fingerprint.ts';
import type { LoadedSkillText, ToolCall } from '../../core/run/transcript.ts';
import { getRequestedSkill } from './read-skill.ts';

/**
 * Records which of the step's skills the model never saw in full. `calls` are its successful tool calls. A coding agent
 * passes none, because its file reads are not visible, so its on-demand skills are never reported as unread.
 */
export function withUnreadSkills(
  use: SkillUse,
  spec: StepSpec,
  loaded: readonly LoadedSkillText[],
  calls?: readonly ToolCall[],
): SkillUse {
  const read = new Set(calls?.map(getRequestedSkill));
  const has = (id: string, wanted: LoadedSkillText['state']): boolean =>
    loaded.some(({ skill, path, state }) => skill === id && path === undefined && state === wanted);
  const unread = [...new Set(spec.skills)].filter((id) => !has(id, 'whole') && !read.has(id));
  const onDemand = calls !== undefined && spec.skillsOnDemand.length > 0 && spec.skills.length + use.ids.length === 0;
  if (unread.length === 0 && !onDemand) return use;
  const cut = unread.filter((id) => has(id, 'cut'));
  return { ...use, unread: { cut, absent: unread.filter((id) => !cut.includes(id)), onDemand } };
}

/** The names that skills written for other agents use for each built-in tool. */
const TOOL_ALIASES: Readonly<Record<string, readonly string[]>> = {
  read: ['read', 'grep', 'glob', 'ls', 'notebookread'],
  edit: ['edit', 'write', 'multiedit', 'notebookedit'],
  shell: ['shell', 'bash'],
};

/** Warns of a skill's `allowed-tools` that the step lacks; the list grants nothing. `has` is `StepTools.names`. */
export function checkAllowedTools(step: string, skill: Skill, has: ReadonlySet<string>): string | undefined {
  const names = new Set(skill.allowedTools.map((item) => item.replace(/\(.*/s, '').trim()));
  const missing = [...names].filter((name) => !isMet(name, has));
  if (missing.length === 0) return undefined;
  const builtIn = [...new Set(missing.flatMap((name) => findBuiltInTool(name) ?? []))];
  const advice = builtIn.length > 0 ? `Add ${builtIn.join(', ')} to its tools.` : 'An MCP server may supply them.';
  return `Skill "${skill.id}" lists allowed-tools that step "${step}" lacks: ${missing.join(', ')}. ${advice}`;
}

function findBuiltInTool(name: string): string | undefined {
  return Object.keys(TOOL_ALIASES).find((tool) => TOOL_ALIASES[tool]?.includes(name.toLowerCase()));
}

function isMet(name: string, has: ReadonlySet<string>): boolean {
  const [, server, tool] = /^mcp__(.+?)(?:__(.+))?$/.exec(name) ?? [];
  return name === '*' || [name, findBuiltInTool(name), server, tool].some((one) => one !== undefined && has.has(one));
}

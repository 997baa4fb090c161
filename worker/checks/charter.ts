import type { SkillUse } from '../../core/run/assignment.ts';
import type { Loaded, ToolCall } from '../../core/run/transcript.ts';
import type { StepSpec } from '../../core/workflow/step.ts';
import { bodyAskedFor } from '../tools/read-skill.ts';

/**
 * Adds what the model never saw whole of the step's skills. `calls` are its tool calls that succeeded. A coding agent
 * has none, as it reads files unseen, so its skills on demand are not held against it.
 */
export function withUnread(
  use: SkillUse,
  spec: StepSpec,
  loaded: readonly Loaded[],
  calls?: readonly ToolCall[],
): SkillUse {
  const read = new Set(calls?.map(bodyAskedFor));
  const has = (id: string, wanted: Loaded['state']): boolean =>
    loaded.some(({ skill, path, state }) => skill === id && path === undefined && state === wanted);
  const unread = [...new Set(spec.skills)].filter((id) => !has(id, 'whole') && !read.has(id));
  const onDemand = calls !== undefined && spec.skillsOnDemand.length > 0 && spec.skills.length + use.ids.length === 0;
  if (unread.length === 0 && !onDemand) return use;
  const cut = unread.filter((id) => has(id, 'cut'));
  return { ...use, unread: { cut, absent: unread.filter((id) => !cut.includes(id)), onDemand } };
}

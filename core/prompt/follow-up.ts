import { z } from 'zod';
import type { Catalog, Skill } from '../catalog/catalog.ts';
import { listSkillResources, resolveSkillLink } from '../catalog/skill-files.ts';
import type { Prompt, TranscriptMessage } from '../run/transcript.ts';
import { createSkillTokenBudget, readNumberSetting, SKILL_CHARS, SkillTextBuffer } from './budget.ts';
import { resolveAgentTask, TOOL_ACCESS, type PromptInput, type PromptReport } from './input.ts';
import { formatPointerBlock, loadResources, resourceKey, selectResources } from './resources.ts';
import { buildSituation, escalateComplexity, type StepSituation } from './rules.ts';
import { selectUsableSkills } from './skills.ts';

/**
 * Returns a user message that adds skill resources after the latest tool results, if the step now qualifies for more:
 * after its first failed call, or when it exceeds its expected turns.
 *
 * The function is pure, so a resumed attempt gets the same message, or undefined if it was already added.
 */
export function composeFollowUp(
  input: PromptInput,
  conversation: { prompt: Prompt; messages: readonly TranscriptMessage[]; history?: readonly TranscriptMessage[] },
): string | undefined {
  const { prompt, history: messages = conversation.messages } = conversation;
  if (messages.at(-1)?.role !== 'tool') return undefined;
  const task = resolveAgentTask(input);
  const start = buildSituation({ ...input, complexity: prompt.complexity }, task);
  const lastTurn = messages.findLastIndex(({ role }) => role === 'assistant');
  const before = advanceSituation(start, messages.slice(0, lastTurn));
  const now = advanceSituation(start, messages);
  const reasons = [
    now.hasFailedCall !== before.hasFailedCall && 'A call failed.',
    now.complexity !== before.complexity && `This is taking more turns than a ${before.complexity} task does.`,
  ].filter(Boolean);
  if (reasons.length === 0) return undefined;

  // This report is discarded: the first prompt already reported the skills and settings.
  const report: PromptReport = { loaded: [], warnings: [], access: TOOL_ACCESS };
  const { catalog } = input;
  const { attached, onDemand } = selectUsableSkills(input, task.work, report);
  const reads = findSkillReads(messages);
  const opened = onDemand.filter((skill) => reads.some(({ id }) => id === skill.id));
  const skills = [...attached.map(({ skill }) => skill), ...opened];
  const alreadyRead = new Set(skills.flatMap((skill) => listFilesRead(catalog, skill, reads)));
  const wasLater = new Map(selectResources(catalog, skills, before).map((each) => [resourceKey(each), each.later]));
  const added = selectResources(catalog, skills, now).filter(
    (resource) => wasLater.get(resourceKey(resource)) !== resource.later && !alreadyRead.has(resourceKey(resource)),
  );
  const otherTexts = [prompt.system, prompt.user, JSON.stringify(conversation.messages)];
  const budget = createSkillTokenBudget(task.agent, otherTexts);
  const buffer = new SkillTextBuffer(readNumberSetting(SKILL_CHARS, input.env, report.warnings), budget);
  const pointers = formatPointerBlock(TOOL_ACCESS, loadResources(catalog, added, buffer, report));
  const blocks = [...buffer.blocks, pointers].filter(Boolean);
  if (blocks.length === 0) return undefined;
  return [`${reasons.join(' ')} Go on with the task, using this guidance from your skills.`, ...blocks].join('\n\n');
}

function advanceSituation(start: StepSituation, messages: readonly TranscriptMessage[]): StepSituation {
  const turns = messages.filter(({ role }) => role === 'assistant').length;
  return {
    ...start,
    complexity: escalateComplexity(start.complexity, turns),
    hasFailedCall: messages.some((message) => message.role === 'tool' && message.results.some((one) => one.isError)),
  };
}

const readSchema = z.object({ id: z.string(), path: z.string().nullish() });
type SkillRead = z.infer<typeof readSchema>;

/** Returns the successful `read_skill` calls. Some servers reuse call ids, so results are paired per turn. */
function findSkillReads(messages: readonly TranscriptMessage[]): SkillRead[] {
  return messages.flatMap((message, position) => {
    const next = messages[position + 1];
    if (message.role !== 'assistant' || next?.role !== 'tool') return [];
    return message.parts.flatMap((part) => {
      if (part.type !== 'call' || part.name !== 'read_skill') return [];
      if (!next.results.some(({ callId, isError }) => callId === part.id && !isError)) return [];
      return readSchema.safeParse(part.input).data ?? [];
    });
  });
}

function listFilesRead(catalog: Catalog, skill: Skill, reads: readonly SkillRead[]): string[] {
  const files = listSkillResources(catalog, skill);
  return reads
    .flatMap(({ id, path }) => (id === skill.id && path ? resolveSkillLink(skill, files, path) : []))
    .flatMap((found) => (found.kind === 'file' ? [resourceKey({ skill, file: found.file })] : []));
}

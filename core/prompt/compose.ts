// Builds the prompt for an agent step: the agent's persona, the task, skill text, the outputs of the step's dependencies,
// and the checks that the result must pass. Whatever is truncated or omitted to fit is reported as a warning.
import type { Agent } from '../catalog/agent.ts';
import type { Catalog, Skill } from '../catalog/catalog.ts';
import { listSkillResources } from '../catalog/skill-files.ts';
import type { Prompt } from '../run/transcript.ts';
import { formatCount } from '../text.ts';
import { createSkillTokenBudget, readNumberSetting, SKILL_CHARS, SkillTextBuffer } from './budget.ts';
import { resolveAgentTask, selectSkillAccess, type PromptInput, type PromptReport, type SkillAccess } from './input.ts';
import { formatOutputSections } from './outputs.ts';
import { formatFileList, formatPointerBlock, loadResources, resourceKey, selectResources } from './resources.ts';
import type { SkillResource } from './resources.ts';
import { buildSituation } from './rules.ts';
import {
  formatClosingSections,
  formatItemSection,
  formatNotesSection,
  formatPersona,
  formatWorkspaceSection,
  joinSections,
} from './sections.ts';
import { formatOnDemandSection, injectSkillBodies, selectUsableSkills } from './skills.ts';
import { estimateTokens } from './tokens.ts';

export interface ComposedPrompt {
  prompt: Prompt;
  /** The skills whose text is in the prompt. */
  skills: Skill[];
  /** The skills that `read_skill` may open. If there are none, the tool is not offered. */
  readable: Skill[];
  /** The dependencies whose outputs did not fit. The model reads them with `read_output`. */
  omittedOutputs: string[];
  warnings: string[];
}

/** Composes a step's first prompt. Throws a `GatedSkillError` if an explicitly named skill has unmet gates. */
export function composePrompt(input: PromptInput): ComposedPrompt {
  const { catalog } = input;
  const task = resolveAgentTask(input);
  const access = selectSkillAccess(task.agent);
  const report: PromptReport = { loaded: [], warnings: [], access };
  const situation = buildSituation(input, task);
  const { attached, onDemand } = selectUsableSkills(input, task.work, report);

  const persona = formatPersona(task.agent, input.inputs);
  const item = formatItemSection(input, task, report.warnings);
  const attachedSkills = attached.map(({ skill }) => skill);
  const withFiles = attachedSkills.filter((skill) => listSkillResources(catalog, skill).length > 0);
  const closing = [formatNotesSection(input.replies ?? []), ...formatClosingSections(input, task, withFiles)];
  const fixed = [persona, task.description, item, ...closing];
  const { sections: outputs, omittedOutputs } = formatOutputSections(input, task, fixed, report.warnings);
  const budget = createSkillTokenBudget(task.agent, [...fixed, ...outputs]);
  const cap = readNumberSetting(SKILL_CHARS, input.env, report.warnings);
  const buffers = { backstory: new SkillTextBuffer(cap, budget), task: new SkillTextBuffer(cap, budget) };

  // The budget is spent in order of priority: bodies, then the list of skills on demand, then resources.
  const { skills, truncated } = injectSkillBodies(input, attached, buffers, report);
  const onDemandList = formatOnDemandSection(onDemand, budget, report);
  const resources = selectResources(catalog, attachedSkills, situation);
  const pointers = formatPointerBlock(access, [
    ...truncated.map((skill) => `- ${access.formatReadBody(skill)}`),
    ...loadResources(catalog, resources, buffers.task, report),
    ...attachedSkills.flatMap((skill) => listOtherFiles(catalog, skill, resources, access)),
  ]);
  const taskSkills = formatAttachedSkills([...buffers.task.blocks, pointers]);

  // Put the skill text first, so that providers can cache the prefix. Workflows and entries from agentic-orchestration
  // keep that tool's order, with the task first.
  const skillsFirst =
    task.work.dependencyOutputs === 'Whole' &&
    taskSkills !== '' &&
    attachedSkills.every(({ format, inject }) => format === 'SKILL.md' || inject.target === 'backstory');
  const opening = skillsFirst ? [taskSkills, `## Task\n${task.description}`] : [task.description, taskSkills];
  const prompt: Prompt = {
    system: joinSections([persona, formatAttachedSkills(buffers.backstory.blocks), onDemandList]),
    user: joinSections([...opening, item, ...outputs, ...closing]),
    complexity: situation.complexity,
    loaded: report.loaded,
    ...(input.replies?.length ? { replies: input.replies.length } : {}),
    ...(input.contextWindow !== undefined && { window: input.contextWindow }),
  };

  const { contextWindow } = task.agent;
  const tokens = contextWindow === undefined ? 0 : estimateTokens(prompt.system + prompt.user);
  if (tokens > (contextWindow ?? 0)) {
    report.warnings.push(`the prompt has about ${formatCount(tokens, 'token')}, more than ${budget.limit}.`);
  }
  const readable = attachedSkills.filter((skill) => truncated.includes(skill) || withFiles.includes(skill));
  return {
    prompt,
    skills,
    readable: [...readable, ...onDemand],
    omittedOutputs,
    warnings: [...new Set(report.warnings)],
  };
}

function formatAttachedSkills(blocks: readonly string[]): string {
  const text = blocks.filter(Boolean).join('\n\n');
  return text && `## Attached skills\n${text}`;
}

const LIST_CHARS = 600;

/** Lists the skill's files that are neither loaded nor already listed. `_shared/` is large, so it only gets a count. */
function listOtherFiles(catalog: Catalog, skill: Skill, selected: SkillResource[], access: SkillAccess): string[] {
  const known = new Set(selected.map(resourceKey));
  const others = listSkillResources(catalog, skill).filter((file) => !known.has(resourceKey({ skill, file })));
  const isShared = (path: string): boolean => path.startsWith(`${skill.sharedFolder ?? ''}/`);
  const own = others.filter(({ path }) => !isShared(path)).map(({ name }) => name);
  const shared = others.length - own.length;
  const folders = formatFileList(own, LIST_CHARS);
  if (shared > 0) folders.push(`_shared/: ${formatCount(shared, 'file')}`);
  return folders.length > 0 ? [`- Read if needed, from ${access.formatBase(skill)}: ${folders.join('; ')}`] : [];
}

const SUBAGENT_REPORT =
  '## Your report\nAnother agent gave you this task, and sees only your final answer. Start it with the line ' +
  '"Status: done", "Status: partial" or "Status: failed". Then say briefly what you found or did, and what is left.';

/** Composes a subagent's prompt: its own role, its task and the workspace rules, and nothing else from the step. */
export function composeSubagentPrompt(input: PromptInput, agent: Agent, task: string): Prompt {
  const step = resolveAgentTask(input);
  return {
    system: formatPersona(agent, step.inputs),
    user: joinSections([task, formatWorkspaceSection(input.step, step, []), SUBAGENT_REPORT]),
    loaded: [],
  };
}

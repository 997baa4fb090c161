import type { Catalog, Skill } from '../../core/catalog/catalog.ts';
import { buildSkillUse } from '../../core/catalog/fingerprint.ts';
import type { ComposedPrompt } from '../../core/prompt/compose.ts';
import { resolveAgentTask, type PromptInput } from '../../core/prompt/input.ts';
import type { Prompt } from '../../core/run/transcript.ts';
import { createReadOutputTool } from '../tools/read-output.ts';
import { createReadSkillTool } from '../tools/read-skill.ts';
import { checkAllowedTools } from '../tools/skill-use.ts';
import type { Tool } from '../tools/tool.ts';
import { composeStepPrompt } from './prompt.ts';
import type { StepTools } from './step-tools.ts';
import { findSucceededCalls, type Thread } from './thread.ts';

/** The tools that a step's agent shares with its subagents. */
export interface BaseTools {
  tools: (contextWindow?: number) => Tool[];
  /** Recomposes the step's prompt for a smaller window. The tools can then read what the prompt leaves out. */
  fitToWindow: (contextWindow: number) => Prompt;
  /** The skills that were injected or read. The set grows as the model reads more. */
  usedSkills: ReadonlySet<Skill>;
}

export async function openBaseTools(
  thread: Thread,
  input: PromptInput,
  composed: ComposedPrompt,
  stepTools?: StepTools,
): Promise<BaseTools> {
  const { attempt } = thread;
  const { catalog } = input;
  const usedSkills = new Set<Skill>();
  const recordSkills = (): void =>
    attempt.recordStats({ skills: buildSkillUse([...usedSkills], input.step.spec.mcpProviders) });
  const use = (skill: Skill): void => {
    if (usedSkills.has(skill)) return;
    usedSkills.add(skill);
    recordSkills();
    const warning = checkAllowedTools(input.step.spec.id, skill, stepTools?.names ?? new Set());
    if (warning) attempt.warn(warning);
  };
  // Record skill use even if none of the step's skills fit in the prompt.
  if (input.step.spec.skills.length > 0) recordSkills();
  findInjectedSkills(thread.prompt, catalog).forEach(use);

  const composeFor = (contextWindow: number): ComposedPrompt =>
    composeStepPrompt({ ...input, replies: input.replies?.slice(0, thread.prompt.replies ?? 0), contextWindow });
  if (thread.prompt.window !== undefined) composed = composeFor(thread.prompt.window);
  const readers = new Map<number | undefined, Tool[]>();
  const getReadTools = (window?: number): Tool[] => {
    const { readable, omittedOutputs } = composed;
    const outputs = input.dependencies.filter(({ phase }) => phase === undefined);
    const tools = readers.get(window) ?? [
      ...(readable.length > 0 ? [createReadSkillTool(catalog, readable, input.env, use, window)] : []),
      ...(omittedOutputs.length > 0 ? [createReadOutputTool(outputs, window)] : []),
    ];
    readers.set(window, tools);
    return tools;
  };

  const { agent } = resolveAgentTask(input);
  // Reads have no side effects, so replaying earlier ones is the most reliable way to find which skills they opened.
  const readSkill = createReadSkillTool(catalog, composed.readable, input.env, use, agent.contextWindow);
  const earlier = findSucceededCalls(attempt.assignment.checkpoints.flatMap(({ messages }) => messages));
  for (const call of [...findSucceededCalls(thread.history), ...earlier]) {
    if (call.name === readSkill.name) await readSkill.call({ ...(call.input as object), page: 1 }, attempt.signal);
  }

  return {
    tools: (window) => [...getReadTools(window), ...(stepTools?.tools(window) ?? [])],
    fitToWindow(contextWindow) {
      composed = composeFor(contextWindow);
      readers.clear();
      for (const warning of composed.warnings) attempt.warn(warning);
      return { ...composed.prompt, complexity: thread.prompt.complexity };
    },
    usedSkills,
  };
}

function findInjectedSkills({ loaded }: Prompt, catalog: Catalog): Skill[] {
  const injected = loaded.filter(({ state }) => state === 'whole' || state === 'cut');
  return injected.flatMap(({ skill }) => catalog.skills.get(skill) ?? []);
}

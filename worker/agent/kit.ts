import type { Catalog, Skill } from '../../core/catalog/catalog.ts';
import { skillUse } from '../../core/catalog/fingerprint.ts';
import type { Composed } from '../../core/prompt/compose.ts';
import { taskOf, type PromptInput } from '../../core/prompt/input.ts';
import type { Prompt } from '../../core/run/transcript.ts';
import type { Setting } from '../setting.ts';
import { lackingTools } from '../tools/allowed-tools.ts';
import type { Equipment } from '../tools/equip.ts';
import { readOutputTool } from '../tools/read-output.ts';
import { readSkillTool } from '../tools/read-skill.ts';
import type { Tool } from '../tools/tool.ts';
import { succeededCalls } from './conversation.ts';
import { compose } from './prompt.ts';
import type { Thread } from './thread.ts';

/** The tools that a step's agent and its subagents have in common. */
export interface Kit {
  tools: (contextWindow?: number) => Tool[];
  /** The step's prompt for a smaller window. The tools then read what that leaves out. */
  refit: (contextWindow: number) => Prompt;
  /** The skills that were injected or read. It grows as the model reads. */
  used: ReadonlySet<Skill>;
}

export async function openKit(
  { attempt, catalog }: Setting,
  {
    input,
    thread,
    equipment,
    ...first
  }: { input: PromptInput; composed: Composed; thread: Thread; equipment?: Equipment },
): Promise<Kit> {
  const used = new Set<Skill>();
  const report = (): void => attempt.observe({ skills: skillUse([...used], input.step.spec.mcpProviders) });
  const use = (skill: Skill): void => {
    if (used.has(skill)) return;
    used.add(skill);
    report();
    const warning = lackingTools(input.step.spec.id, skill, equipment?.names ?? new Set());
    if (warning) attempt.warn(warning);
  };
  // Also where none of its skills got into the prompt.
  if (input.step.spec.skills.length > 0) report();
  injectedIn(thread.prompt, catalog).forEach(use);

  const composeFor = (contextWindow: number): Composed =>
    compose({ ...input, replies: input.replies?.slice(0, thread.prompt.replies ?? 0), contextWindow });
  let composed = thread.prompt.window === undefined ? first.composed : composeFor(thread.prompt.window);
  const readers = new Map<number | undefined, Tool[]>();
  const readersFor = (window?: number): Tool[] => {
    const { readable, handedOff } = composed;
    const outputs = input.dependencies.filter(({ phase }) => phase === undefined);
    const tools = readers.get(window) ?? [
      ...(readable.length > 0 ? [readSkillTool(catalog, readable, input.env, use, window)] : []),
      ...(handedOff.length > 0 ? [readOutputTool(outputs, window)] : []),
    ];
    readers.set(window, tools);
    return tools;
  };

  // Reading changes nothing, so doing the earlier reads again is the sure way to learn which skills they opened.
  const readSkill = readSkillTool(catalog, composed.readable, input.env, use, taskOf(input).agent.contextWindow);
  const earlier = succeededCalls(attempt.assignment.checkpoints.flatMap(({ messages }) => messages));
  for (const call of [...succeededCalls(thread.history), ...earlier]) {
    if (call.name === readSkill.name) await readSkill.call({ ...(call.input as object), page: 1 }, attempt.signal);
  }

  return {
    tools: (window) => [...readersFor(window), ...(equipment?.tools(window) ?? [])],
    refit(contextWindow) {
      composed = composeFor(contextWindow);
      readers.clear();
      for (const warning of composed.warnings) attempt.warn(warning);
      return { ...composed.prompt, complexity: thread.prompt.complexity };
    },
    used,
  };
}

function injectedIn({ loaded }: Prompt, catalog: Catalog): Skill[] {
  return loaded.flatMap(({ skill, state }) =>
    state === 'whole' || state === 'cut' ? (catalog.skills.get(skill) ?? []) : [],
  );
}

import type { AgentWork, Complexity, Step } from '../api/step.ts';
import type { Agent } from '../catalog/agent.ts';
import type { Catalog, Skill } from '../catalog/catalog.ts';
import { skillDirPath } from '../catalog/skill-files.ts';
import type { Environment } from '../environment.ts';
import { fillInputs, withItemInput } from '../parse/placeholders.ts';
import type { AttemptFailure, DependencyOutput, UserReply } from '../run/assignment.ts';
import type { LoadedSkillText } from '../run/transcript.ts';

/** All that a step's prompt depends on. The same input gives the same prompt. */
export interface PromptInput {
  step: Step;
  inputs: Readonly<Record<string, string>>;
  dependencies: readonly DependencyOutput[];
  /** For an item of a fan: its value, as JSON. */
  item?: string;
  replies?: readonly UserReply[];
  /** The files that a dependency changed, for its hand-off. */
  listChangedFiles?: (step: string) => string[];
  catalog: Catalog;
  env: Environment;
  failures: readonly AttemptFailure[];
  /** Overrides the step's own, where an earlier attempt outgrew that. */
  complexity?: Complexity;
  /** Overrides the agent's own, where its server has shown that less fits. */
  contextWindow?: number;
}

/** Where the parts of a prompt note what they loaded, and what they cut or left out. */
export interface PromptReport {
  loaded: LoadedSkillText[];
  warnings: string[];
  access: SkillAccess;
}

/** A step's work for a model, with its inputs filled in. */
export interface AgentTask {
  work: AgentWork;
  agent: Agent;
  /** With the item, where there is one. */
  inputs: Readonly<Record<string, string>>;
  description: string;
  expectedOutput: string;
}

export function resolveAgentTask(input: PromptInput): AgentTask {
  const { step, catalog, contextWindow } = input;
  const { spec, work } = step;
  const inputs = withItemInput(input.inputs, input.item);
  if (work.kind !== 'agent') throw new Error(`step "${spec.id}" is no agent's task, so it has no such prompt`);
  const agent = catalog.agents.get(spec.agent ?? '');
  if (!agent) throw new Error(`step "${spec.id}" names the agent "${spec.agent}", which its catalog lacks`);
  return {
    work,
    agent: contextWindow === undefined ? agent : { ...agent, contextWindow },
    inputs,
    description: fillInputs(work.description.trimEnd(), inputs),
    expectedOutput: fillInputs(work.expectedOutput?.trim() ?? '', inputs),
  };
}

/** The words for how an agent gets at the skill text that its prompt lacks. */
export interface SkillAccess {
  /** Completes "load it …". */
  howToLoad: string;
  /** Completes "named …". */
  purpose: string;
  /** What a file's name is relative to. */
  formatBase(skill: Skill): string;
  /** Asks for a body that is not shown whole. */
  formatReadBody(skill: Skill): string;
  /** A skill's name in the list of those on demand. */
  formatListName(skill: Skill): string;
}

export const TOOL_ACCESS: SkillAccess = {
  howToLoad: 'with read_skill',
  purpose: 'for read_skill',
  formatBase: ({ id }) => id,
  formatReadBody: ({ id }) => `Read now, with no path, as it is not shown whole: ${id}`,
  formatListName: ({ id }) => id,
};

const DISK_ACCESS: SkillAccess = {
  howToLoad: 'from disk',
  purpose: 'to be read from disk',
  formatBase: skillDirPath,
  formatReadBody: (skill) => `Read now, as it is not shown whole: ${skillDirPath(skill)}/SKILL.md`,
  formatListName: (skill) => `${skillDirPath(skill)}/SKILL.md`,
};

/** A coding agent has its own tools, and none of Skillwave's. */
export function selectSkillAccess({ type }: Agent): SkillAccess {
  return type === 'command' ? DISK_ACCESS : TOOL_ACCESS;
}

import type { AgentWork, Complexity, Step } from '../api/step.ts';
import type { Agent } from '../catalog/agent.ts';
import type { Catalog, Skill } from '../catalog/catalog.ts';
import { skillDirPath } from '../catalog/skill-files.ts';
import type { Environment } from '../environment.ts';
import { fillInputs, withItemInput } from '../parse/placeholders.ts';
import type { AttemptFailure, DependencyOutput, UserReply } from '../run/assignment.ts';
import type { LoadedSkillText } from '../run/transcript.ts';

/** Everything that a step's prompt depends on. The same input always gives the same prompt. */
export interface PromptInput {
  step: Step;
  inputs: Readonly<Record<string, string>>;
  dependencies: readonly DependencyOutput[];
  /** For a fan item: its value, as JSON. */
  item?: string;
  replies?: readonly UserReply[];
  /** Returns the files that a dependency changed, for its hand-off. */
  listChangedFiles?: (step: string) => string[];
  catalog: Catalog;
  env: Environment;
  failures: readonly AttemptFailure[];
  /** Overrides the step's complexity, if an earlier attempt exceeded its expected turns. */
  complexity?: Complexity;
  /** Overrides the agent's context window, if the model server has shown that it is smaller. */
  contextWindow?: number;
}

/** Collects what went into a prompt, and what was truncated or omitted. */
export interface PromptReport {
  loaded: LoadedSkillText[];
  warnings: string[];
  access: SkillAccess;
}

/** An agent step's task, with its inputs filled in. */
export interface AgentTask {
  work: AgentWork;
  agent: Agent;
  /** Includes the fan item, if there is one. */
  inputs: Readonly<Record<string, string>>;
  description: string;
  expectedOutput: string;
}

export function resolveAgentTask(input: PromptInput): AgentTask {
  const { step, catalog, contextWindow } = input;
  const { spec, work } = step;
  const inputs = withItemInput(input.inputs, input.item);
  if (work.kind !== 'agent') throw new Error(`step "${spec.id}" is not an agent step, so it has no prompt`);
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

/** The prompt wording that tells an agent how to read skill text that is not in its prompt. */
export interface SkillAccess {
  /** Completes the sentence "load it …". */
  howToLoad: string;
  /** Completes the sentence "named …". */
  purpose: string;
  /** Names the base that a skill's file names are relative to. */
  formatBase(skill: Skill): string;
  /** Tells the agent to read a body that was truncated. */
  formatReadBody(skill: Skill): string;
  /** Names a skill in the list of skills on demand. */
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

/** A coding agent does not have `read_skill`, so it reads skills from disk. */
export function selectSkillAccess({ type }: Agent): SkillAccess {
  return type === 'command' ? DISK_ACCESS : TOOL_ACCESS;
}

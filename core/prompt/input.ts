import type { Agent } from '../catalog/agent.ts';
import type { Catalog } from '../catalog/catalog.ts';
import type { Environment } from '../environment.ts';
import type { Dependency, Failure, Reply } from '../run/assignment.ts';
import type { Loaded } from '../run/transcript.ts';
import { fillInputs, withItem } from '../workflow/placeholders.ts';
import type { AgentWork, Complexity, Step } from '../workflow/step.ts';
import type { Reading } from './reading.ts';

/** All that a step's prompt depends on. The same input gives the same prompt. */
export interface PromptInput {
  step: Step;
  inputs: Readonly<Record<string, string>>;
  dependencies: readonly Dependency[];
  /** For an item of a fan: its value, as JSON. */
  item?: string;
  replies?: readonly Reply[];
  /** The files that a dependency changed, for its hand-off. */
  filesOf?: (step: string) => string[];
  catalog: Catalog;
  env: Environment;
  failures: readonly Failure[];
  /** Overrides the step's own, where an earlier attempt outgrew that. */
  complexity?: Complexity;
  /** Overrides the agent's own, where its server has shown that less fits. */
  contextWindow?: number;
}

/** Where the parts of a prompt note what they loaded, and what they cut or left out. */
export interface Report {
  loaded: Loaded[];
  warnings: string[];
  reading: Reading;
}

/** A step's work for a model, with its inputs filled in. */
export interface Task {
  work: AgentWork;
  agent: Agent;
  /** With the item, where there is one. */
  inputs: Readonly<Record<string, string>>;
  description: string;
  expectedOutput: string;
}

export function taskOf(input: PromptInput): Task {
  const { step, catalog, contextWindow } = input;
  const { spec, work } = step;
  const inputs = withItem(input.inputs, input.item);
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

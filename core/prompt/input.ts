import type { Agent } from '../catalog/agent.ts';
import type { Catalog } from '../catalog/catalog.ts';
import type { Environment } from '../environment.ts';
import type { Failure } from '../run/assignment.ts';
import type { Loaded } from '../run/transcript.ts';
import { fillInputs } from '../workflow/placeholders.ts';
import type { AgentWork, Complexity, Step } from '../workflow/step.ts';
import type { Reading } from './reading.ts';

/** All that a step's prompt depends on. The same input gives the same prompt. */
export interface PromptInput {
  step: Step;
  inputs: Readonly<Record<string, string>>;
  dependencies: readonly { id: string; output: string }[];
  catalog: Catalog;
  env: Environment;
  failures: readonly Failure[];
  /** Overrides the step's own, where an earlier attempt outgrew that. */
  complexity?: Complexity;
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
  description: string;
  expectedOutput: string;
}

export function taskOf({ step: { spec, work }, inputs, catalog }: PromptInput): Task {
  if (work.kind !== 'agent') throw new Error(`step "${spec.id}" is no agent's task, so it has no such prompt`);
  const agent = catalog.agents.get(spec.agent ?? '');
  if (!agent) throw new Error(`step "${spec.id}" names the agent "${spec.agent}", which its catalog lacks`);
  return {
    work,
    agent,
    description: fillInputs(work.description.trimEnd(), inputs),
    expectedOutput: fillInputs(work.expectedOutput?.trim() ?? '', inputs),
  };
}

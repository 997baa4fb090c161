import type { Agent } from '../catalog/agent.ts';
import type { Prompt } from '../run/transcript.ts';
import { describeAgent } from './agent.ts';
import { joinSections } from './compose.ts';
import { type PromptInput, taskOf } from './input.ts';
import { workspaceSection } from './terms.ts';

const REPORT =
  '## Your report\nAnother agent gave you this task, and sees only your final answer. Start it with the line ' +
  '"Status: done", "Status: partial" or "Status: failed". Then say briefly what you found or did, and what is left.';

/** A subagent knows its own role, its task and the rules of the workspace, and nothing else of the step. */
export function subagentPrompt(input: PromptInput, agent: Agent, task: string): Prompt {
  const step = taskOf(input);
  return {
    system: describeAgent(agent, step.inputs),
    user: joinSections([task, workspaceSection(input.step, step, []), REPORT]),
    loaded: [],
  };
}

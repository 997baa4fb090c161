import type { Agent } from '../catalog/agent.ts';
import { fillInputs } from '../workflow/placeholders.ts';

/** The agent's role, goal and backstory as system text. Empty where it has none of them. */
export function describeAgent(agent: Agent, inputs: Readonly<Record<string, string>>): string {
  const [role, goal, backstory] = [agent.role, agent.goal, agent.backstory].map((text) =>
    fillInputs(text?.trim() ?? '', inputs),
  );
  return [role && `Your role: ${role}`, goal && `Your goal: ${goal}`, backstory].filter(Boolean).join('\n\n');
}

import type { Agent } from '../catalog/agent.ts';
import type { Grants } from '../workflow/step.ts';

export const NO_GRANTS: Grants = { agents: [], shell: false };

export function isGrantedTool(id: string, grants: Grants): boolean {
  return id !== 'shell' || grants.shell;
}

export function isGrantedAgent({ id, type }: Agent, grants: Grants): boolean {
  return type !== 'command' || grants.agents.includes(id);
}

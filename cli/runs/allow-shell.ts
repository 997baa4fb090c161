// Which steps need --allow-shell. On this machine no container stands between a model and the user's files and keys.
import type { WorkspaceSource } from '../../core/run/assignment.ts';
import type { Run } from '../../core/run/run.ts';
import type { Step } from '../../core/workflow/step.ts';

/** The run that a step belongs to, with its finished steps. */
export interface StepGraph {
  findStep?: (id: string) => Step | undefined;
  workspace?: WorkspaceSource;
}

/** Why one of `steps` may run only with `--allow-shell`: it runs a model's commands, or files that a model can write. */
export function whyShellIsNeeded(steps: readonly Step[], graph: StepGraph): string | undefined {
  const visited = new Set<string>();
  for (const step of steps) {
    const risk = describeRisk(step, graph, visited);
    if (risk !== undefined) return `step "${step.spec.id}" ${risk}. Add --allow-shell to accept that.`;
  }
  return undefined;
}

function describeRisk(step: Step, graph: StepGraph, visited: Set<string>): string | undefined {
  if (step.toolContainer?.modelShell) return 'lets a model run commands, which here have all of your rights';
  const { work, spec } = step;
  const hasVerify = 'verify' in work && Boolean(work.verify?.trim());
  const command =
    work.kind === 'script' ? 'script' : hasVerify ? 'verify command' : hasStdioServer(step) && 'stdio MCP server';
  if (!command) return undefined;
  const risk = (whose: string): string =>
    `has a ${command} that can run files which ${whose} wrote, here with all of your rights`;
  if (spec.tools.includes('edit') || (hasVerify && hasStdioServer(step))) return risk('its model');
  // Only a workspace takes files from one step to the next.
  const writer = graph.workspace && findWriter(step, graph, visited);
  return writer && risk(`the model of step "${writer.spec.id}"`);
}

/** An earlier step whose model can change the workspace. Those in `visited` are known to have none before them. */
function findWriter(step: Step, graph: StepGraph, visited: Set<string>): Step | undefined {
  const waiting = [...step.dependsOn];
  for (const id of waiting) {
    const earlier = visited.has(id) ? undefined : graph.findStep?.(id);
    if (!earlier) continue;
    visited.add(id);
    const canWrite =
      earlier.toolContainer?.modelShell || earlier.spec.tools.includes('edit') || hasStdioServer(earlier);
    // `scope: []` makes no difference: notes in `.agents/` travel whatever the scope.
    if (canWrite) return earlier;
    waiting.push(...earlier.dependsOn);
  }
  return undefined;
}

function hasStdioServer({ spec, toolContainer }: Step): boolean {
  return toolContainer !== undefined && spec.mcpProviders.length > 0 && toolContainer.onlyHttpServers !== true;
}

export function stepGraph(steps: readonly Step[], workspace: WorkspaceSource | undefined): StepGraph {
  const byId = new Map(steps.map((step) => [step.spec.id, step]));
  return { findStep: (id) => byId.get(id), workspace };
}

export function runGraph({ steps, started }: Run): StepGraph {
  return { findStep: (id) => steps.get(id)?.step, workspace: started?.workspace };
}

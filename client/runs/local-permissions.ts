import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { getKindInfo, getOutputChecks } from '../../core/api/step-kinds.ts';
import type { Step } from '../../core/api/step.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { WorkspaceSource } from '../../core/run/assignment.ts';
import type { Run } from '../../core/run/run.ts';

/** What the user permits a local run to do. It is not stored with the run, so a retry needs the flags again. */
export interface LocalPermissions {
  allowShell?: boolean;
  secrets?: string;
}

export function resolveSecretsDir({ secrets }: LocalPermissions): string | undefined {
  if (secrets === undefined) return undefined;
  if (statSync(secrets, { throwIfNoEntry: false })?.isDirectory()) return resolve(secrets);
  const fix = 'Give one with a folder for each Secret, and a file for each key.';
  throw InputError.at('--secrets', `"${secrets}" is not a folder. ${fix}`);
}

/** Rejects steps that need `--allow-shell`, before any model call is paid for. */
export function checkShellAllowed(steps: readonly Step[], graph: StepGraph, { allowShell }: LocalPermissions): void {
  const refusal = allowShell ? undefined : whyShellIsNeeded(steps, graph);
  if (refusal !== undefined) throw InputError.at('--allow-shell', refusal);
}

/** Rejects steps that need Secrets if `--secrets` is missing, since they would fail. */
export function checkSecretsGiven(steps: readonly Step[], { secrets }: LocalPermissions): void {
  const step = steps.find(({ toolContainer }) => toolContainer?.secrets.length);
  if (!step || secrets !== undefined) return;
  const names = step.toolContainer?.secrets.join(', ');
  throw InputError.at('--secrets', `step "${step.spec.id}" needs ${names}. Add --secrets DIR, as no run stores it.`);
}

/** The graph that a step belongs to, including finished steps. */
interface StepGraph {
  findStep?: (id: string) => Step | undefined;
  workspace?: WorkspaceSource;
}

/**
 * Explains why one of `steps` needs `--allow-shell`: it runs a model's commands, or files that a model can write. In a
 * local run, no container isolates those from the user's files and keys.
 */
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
  const { spec } = step;
  const hasVerify = Boolean(getOutputChecks(step).verify?.trim());
  const otherCommand = hasVerify ? 'verify command' : hasStdioServer(step) && 'stdio MCP server';
  const command = getKindInfo(step).runsScript ? 'script' : otherCommand;
  if (!command) return undefined;
  const risk = (whose: string): string =>
    `has a ${command} that can run files which ${whose} wrote, here with all of your rights`;
  if (spec.tools.includes('edit') || (hasVerify && hasStdioServer(step))) return risk('its model');
  // Files pass from one step to the next only through a workspace.
  const writer = graph.workspace && findWriter(step, graph, visited);
  return writer && risk(`the model of step "${writer.spec.id}"`);
}

/** Finds an ancestor whose model can change the workspace. Steps in `visited` are known to have no such ancestor. */
function findWriter(step: Step, graph: StepGraph, visited: Set<string>): Step | undefined {
  const queue = [...step.dependsOn];
  for (const id of queue) {
    const earlier = visited.has(id) ? undefined : graph.findStep?.(id);
    if (!earlier) continue;
    visited.add(id);
    // `scope: []` makes no difference, because notes in `.agents/` are passed on regardless of scope.
    if (earlier.toolContainer?.modelShell || earlier.spec.tools.includes('edit') || hasStdioServer(earlier))
      return earlier;
    queue.push(...earlier.dependsOn);
  }
  return undefined;
}

function hasStdioServer({ spec, toolContainer }: Step): boolean {
  return toolContainer !== undefined && spec.mcpProviders.length > 0 && toolContainer.onlyHttpServers !== true;
}

export function buildStepGraph(steps: readonly Step[], workspace: WorkspaceSource | undefined): StepGraph {
  const byId = new Map(steps.map((step) => [step.spec.id, step]));
  return { findStep: (id) => byId.get(id), workspace };
}

export function getRunGraph({ steps, started }: Run): StepGraph {
  return { findStep: (id) => steps.get(id)?.step, workspace: started?.workspace };
}

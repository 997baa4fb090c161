import { getWorkflowName } from '../../client/local/runs.ts';
import type { ClusterRerunOptions } from '../../client/rerun/cluster.ts';
import type { LocalRerunOptions } from '../../client/rerun/local.ts';
import { rejectLocalPermissions } from '../../client/runs/local-permissions.ts';
import type { LocationOptions } from '../../client/runs/stored-run.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import { buildRerunWorkflow, type RerunWorkflowOptions } from '../input/workflow.ts';
import type { ExitCode, Terminal } from '../output/terminal.ts';

export type RerunOptions = RerunWorkflowOptions & LocationOptions & LocalRerunOptions & ClusterRerunOptions;

const CLUSTER_ONLY = {
  catalogName: '--catalog-name',
  releaseNamespace: '--release-namespace',
  watch: '--watch',
} as const;
const LOCAL_ONLY = {
  workspace: '--workspace',
  agentSkillsCatalog: '--agent-skills-catalog',
  agentProvidersCatalog: '--agent-providers-catalog',
  mcpProvidersCatalog: '--mcp-providers-catalog',
} as const;

/** Starts a new run from a past one, reusing every step whose inputs have not changed. */
export async function rerun(
  of: string,
  file: string | undefined,
  options: RerunOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  if (options.dryRun && options.watch) throw InputError.at('--watch', 'has nothing to watch in a --dry-run. Keep one.');
  if (options.local) {
    refuse(CLUSTER_ONLY, options, 'is for runs on a cluster. Remove it, or remove --local.');
    const { definition } = await buildRerunWorkflow(of, getWorkflowName(of), file, options);
    return (await import('../../client/rerun/local.ts')).rerunLocally(
      definition,
      { ...options, asksFirst: true },
      terminal,
    );
  }
  rejectLocalPermissions(options);
  refuse(LOCAL_ONLY, options, 'is for runs on this machine. Remove it, or add --local.');
  const name = `${of
    .replace(/-rerun-\w{5}$/, '')
    .slice(0, 44)
    .replace(/[-.]+$/, '')}-rerun`;
  const own = await buildRerunWorkflow(of, name, file, options);
  return (await import('../../client/rerun/cluster.ts')).rerunOnCluster(own, options, terminal);
}

function refuse(flags: Partial<Record<keyof RerunOptions, string>>, options: RerunOptions, message: string): void {
  const [, flag] = Object.entries(flags).find(([name]) => options[name as keyof RerunOptions] !== undefined) ?? [];
  if (flag) throw InputError.at(flag, message);
}

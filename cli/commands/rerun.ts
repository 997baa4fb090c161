import { InputError } from '../../core/input/problem.ts';
import { rerunWorkflow } from '../rerun/choice.ts';
import type { RerunChoice } from '../rerun/choice.ts';
import type { ThereOptions } from '../rerun/cluster.ts';
import type { HereOptions } from '../rerun/here.ts';
import { workflowOf } from '../runs/local.ts';
import { refuseOnCluster } from '../runs/machine.ts';
import type { WhereOptions } from '../runs/runs.ts';
import type { ExitStatus, Terminal } from '../terminal.ts';

export type RerunOptions = RerunChoice & WhereOptions & HereOptions & ThereOptions;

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

/** Runs a past run again as a new one, which reuses every step for which nothing has changed. */
export async function rerun(
  of: string,
  file: string | undefined,
  options: RerunOptions,
  terminal: Terminal,
): Promise<ExitStatus> {
  if (options.dryRun && options.watch) throw InputError.at('--watch', 'has nothing to watch in a --dry-run. Keep one.');
  if (options.local) {
    refuse(CLUSTER_ONLY, options, 'is for runs on a cluster. Remove it, or remove --local.');
    const { definition } = await rerunWorkflow(of, workflowOf(of), file, options);
    return (await import('../rerun/here.ts')).rerunHere(definition, { ...options, asksFirst: true }, terminal);
  }
  refuseOnCluster(options);
  refuse(LOCAL_ONLY, options, 'is for runs on this machine. Remove it, or add --local.');
  const name = `${of
    .replace(/-rerun-\w{5}$/, '')
    .slice(0, 44)
    .replace(/[-.]+$/, '')}-rerun`;
  const own = await rerunWorkflow(of, name, file, options);
  return (await import('../rerun/cluster.ts')).rerunOnCluster(own, options, terminal);
}

function refuse(flags: Partial<Record<keyof RerunOptions, string>>, options: RerunOptions, message: string): void {
  const [, flag] = Object.entries(flags).find(([name]) => options[name as keyof RerunOptions] !== undefined) ?? [];
  if (flag) throw InputError.at(flag, message);
}

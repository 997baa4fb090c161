import { join } from 'node:path';
import { once } from 'node:events';
import { InputError } from '../../core/input/problem.ts';
import type { CatalogOptions } from '../catalog-options.ts';
import type { ClusterRuns } from '../runs/cluster.ts';
import { refuseOnCluster, secretsDirOf } from '../runs/machine.ts';
import type { MachineOptions } from '../runs/machine.ts';
import type { WhereOptions } from '../runs/runs.ts';
import { exit } from '../terminal.ts';
import type { ExitStatus, Terminal } from '../terminal.ts';
import { localSource } from '../ui/runs/local.ts';
import { noRuns } from '../ui/runs/source.ts';
import { serve } from '../ui/server.ts';
import type { Site } from '../ui/server.ts';
import { folderSkills } from '../ui/skills/folders.ts';

export interface UiOptions extends WhereOptions, MachineOptions, CatalogOptions {
  port?: string;
  catalogName?: string;
  releaseNamespace?: string;
}

type Sources = Omit<Site, 'dist'>;

/** Serves the page and its API until Ctrl-C. Standard output has the address alone. */
export async function ui(options: UiOptions, terminal: Terminal): Promise<ExitStatus> {
  const port = portOf(options);
  const sources = options.local ? onThisMachine(options, terminal) : await onCluster(options, terminal);
  const server = await serve({ ...sources, dist: join(terminal.packageRoot, 'dist') }, port);
  terminal.stderr.write('Open this address, and keep it to yourself: it acts with your rights. Ctrl-C stops.\n');
  terminal.stdout.write(`${server.address}\n`);
  if (!terminal.signal.aborted) await once(terminal.signal, 'abort');
  server.close();
  await sources.runs.settled();
  return exit.success;
}

function portOf({ port = '0' }: UiOptions): number {
  if (/^\d{1,5}$/.test(port) && Number(port) < 2 ** 16) return Number(port);
  throw InputError.at('--port', `"${port}" is no port. Give a number up to 65535, or 0 for a free one.`);
}

function onThisMachine(options: UiOptions, terminal: Terminal): Sources {
  secretsDirOf(options);
  const about = { local: true, place: 'this machine' };
  return { about, runs: localSource(options, terminal), skills: inFolders(options, terminal) };
}

async function onCluster(options: UiOptions, terminal: Terminal): Promise<Sources> {
  refuseOnCluster(options);
  const { catalog, agentSkillsCatalog, agentProvidersCatalog, mcpProvidersCatalog } = options;
  const namesFolder = [catalog, agentSkillsCatalog, agentProvidersCatalog, mcpProvidersCatalog].some(Boolean);
  const folders = namesFolder ? inFolders(options, terminal) : undefined;
  let cluster: ClusterRuns;
  try {
    cluster = (await import('../runs/cluster.ts')).ClusterRuns.connect(options, terminal);
  } catch (error) {
    // A skill's author needs no cluster.
    if (!folders || !(error instanceof InputError) || (options.context ?? options.namespace ?? options.kubeconfig))
      throw error;
    terminal.stderr.write(`warning: only skills are shown. ${error.message}\n`);
    return { about: { local: false, place: 'no cluster' }, runs: noRuns(error), skills: folders };
  }
  const place = [cluster.context, `namespace ${cluster.namespace}`].filter(Boolean).join(', ');
  return {
    about: { local: false, place },
    runs: (await import('../ui/runs/cluster.ts')).clusterSource(cluster, terminal.signal),
    skills: folders ?? (await import('../ui/skills/cluster.ts')).clusterSkills(cluster, options, terminal.signal),
  };
}

function inFolders(options: UiOptions, terminal: Terminal): Site['skills'] {
  if ((options.catalogName ?? options.releaseNamespace) === undefined) return folderSkills(options, terminal);
  const flag = options.catalogName === undefined ? '--release-namespace' : '--catalog-name';
  throw InputError.at(flag, "is for a cluster's catalog. Remove it, or remove --local and --catalog.");
}

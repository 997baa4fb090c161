import { once } from 'node:events';
import { join } from 'node:path';
import type { ClusterRuns } from '../../client/cluster/runs.ts';
import type { CatalogOptions } from '../../client/local/catalog.ts';
import {
  rejectLocalPermissions,
  resolveSecretsDir,
  type LocalPermissions,
} from '../../client/runs/local-permissions.ts';
import type { LocationOptions } from '../../client/runs/stored-run.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import { createTokenAuthenticator } from '../../server/auth/authenticator.ts';
import { createLocalRunSource } from '../../server/runs/local.ts';
import { createUnavailableRunSource } from '../../server/runs/source.ts';
import { startHttpServer, type ServerOptions } from '../../server/server.ts';
import { createFolderSkillSource } from '../../server/skills/source.ts';
import { exitCode, type ExitCode, type Terminal } from '../output/terminal.ts';

export interface UiOptions extends LocationOptions, LocalPermissions, CatalogOptions {
  port?: string;
  catalogName?: string;
  releaseNamespace?: string;
}

type Sources = Pick<ServerOptions, 'about' | 'runs' | 'skills'>;

/** Serves the web UI and its API until Ctrl-C. Only the URL goes to standard output. */
export async function ui(options: UiOptions, terminal: Terminal): Promise<ExitCode> {
  const port = portOf(options);
  const sources = options.local ? onThisMachine(options, terminal) : await onCluster(options, terminal);
  const dist = join(terminal.packageRoot, 'dist');
  const server = await startHttpServer({ ...sources, authenticator: createTokenAuthenticator(), dist, port });
  terminal.stderr.write('Open this address, and keep it to yourself: it acts with your rights. Ctrl-C stops.\n');
  terminal.stdout.write(`${server.address}\n`);
  if (!terminal.signal.aborted) await once(terminal.signal, 'abort');
  server.close();
  await sources.runs.settled();
  return exitCode.success;
}

function portOf({ port = '0' }: UiOptions): number {
  if (/^\d{1,5}$/.test(port) && Number(port) < 2 ** 16) return Number(port);
  throw InputError.at('--port', `"${port}" is no port. Give a number up to 65535, or 0 for a free one.`);
}

function onThisMachine(options: UiOptions, terminal: Terminal): Sources {
  resolveSecretsDir(options);
  const about = { local: true, place: 'this machine' };
  return { about, runs: createLocalRunSource(options, terminal), skills: inFolders(options, terminal) };
}

async function onCluster(options: UiOptions, terminal: Terminal): Promise<Sources> {
  rejectLocalPermissions(options);
  const { catalog, agentSkillsCatalog, agentProvidersCatalog, mcpProvidersCatalog } = options;
  const namesFolder = [catalog, agentSkillsCatalog, agentProvidersCatalog, mcpProvidersCatalog].some(Boolean);
  const folders = namesFolder ? inFolders(options, terminal) : undefined;
  let cluster: ClusterRuns;
  try {
    cluster = (await import('../../client/cluster/runs.ts')).ClusterRuns.connect(options, terminal);
  } catch (error) {
    // Editing skills needs no cluster.
    if (!folders || !(error instanceof InputError) || (options.context ?? options.namespace ?? options.kubeconfig))
      throw error;
    terminal.stderr.write(`warning: only skills are shown. ${error.message}\n`);
    return { about: { local: false, place: 'no cluster' }, runs: createUnavailableRunSource(error), skills: folders };
  }
  const place = [cluster.context, `namespace ${cluster.namespace}`].filter(Boolean).join(', ');
  return {
    about: { local: false, place },
    runs: (await import('../../server/runs/cluster.ts')).createClusterRunSource(cluster, terminal.signal),
    skills:
      folders ??
      (await import('../../server/skills/cluster.ts')).createClusterSkillSource(cluster, options, terminal.signal),
  };
}

function inFolders(options: UiOptions, terminal: Terminal): ServerOptions['skills'] {
  if ((options.catalogName ?? options.releaseNamespace) === undefined)
    return createFolderSkillSource(options, terminal);
  const flag = options.catalogName === undefined ? '--release-namespace' : '--catalog-name';
  throw InputError.at(flag, "is for a cluster's catalog. Remove it, or remove --local and --catalog.");
}

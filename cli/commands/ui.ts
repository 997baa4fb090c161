import { once } from 'node:events';
import { join } from 'node:path';
import { Option } from 'commander';
import type { ClusterCatalogOptions } from '../../client/cluster/catalogs.ts';
import type { ClusterRuns } from '../../client/cluster/runs.ts';
import type { Io } from '../../client/io.ts';
import type { CatalogOptions } from '../../client/local/catalog.ts';
import type { LocalPermissions } from '../../client/runs/local-permissions.ts';
import type { LocationOptions } from '../../client/runs/stored-run.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { ServerOptions } from '../../server/server.ts';
import { connectCluster } from '../connect/runs.ts';
import { rejectFlags, rejectLocalPermissions, sharedFlags } from '../input/flags.ts';
import { exitCode, toIo, type ExitCode, type Terminal } from '../output/terminal.ts';
import type { CommandDefinition } from './command.ts';

export const uiCommand = {
  usage: 'ui',
  summary: 'serve the web UI and the REST API on localhost',
  flags: () => [
    new Option('--port <number>', 'the port to listen on; defaults to a free one'),
    sharedFlags.location(),
    new Option('--catalog-name <name>', 'the cluster\'s catalog to show; defaults to "default"'),
    new Option('--release-namespace <name>', "the namespace of Skillwave's Helm release and global catalog"),
    sharedFlags.catalog(),
    sharedFlags.localPermissions(),
  ],
  action: ui,
} satisfies CommandDefinition;

interface UiOptions extends LocationOptions, LocalPermissions, CatalogOptions, ClusterCatalogOptions {
  port?: string;
}

type Sources = Pick<ServerOptions, 'about' | 'runs' | 'skills'>;

/** Serves the web UI and its API until Ctrl-C. Only the URL goes to standard output. */
async function ui(options: UiOptions, terminal: Terminal): Promise<ExitCode> {
  const { createTokenAuthenticator } = await import('../../server/auth/authenticator.ts');
  const { startHttpServer } = await import('../../server/server.ts');
  const port = parsePort(options);
  const io = toIo(terminal);
  const sources = await (options.local ? openLocalSources : openClusterSources)(options, io);
  const dist = join(terminal.packageRoot, 'dist');
  const server = await startHttpServer({ ...sources, authenticator: createTokenAuthenticator(), dist, port });
  terminal.stderr.write('Open this address, and keep it to yourself: it acts with your rights. Ctrl-C stops.\n');
  terminal.stdout.write(`${server.address}\n`);
  if (!terminal.signal.aborted) await once(terminal.signal, 'abort');
  server.close();
  await sources.runs.settled();
  return exitCode.success;
}

function parsePort({ port = '0' }: UiOptions): number {
  if (/^\d{1,5}$/.test(port) && Number(port) < 2 ** 16) return Number(port);
  throw InputError.at('--port', `"${port}" is not a valid port. Give a number up to 65535, or 0 for a free one.`);
}

async function openLocalSources(options: UiOptions, io: Io): Promise<Sources> {
  const { resolveSecretsDir } = await import('../../client/runs/local-permissions.ts');
  const { createLocalRunSource } = await import('../../server/runs/local.ts');
  resolveSecretsDir(options);
  const about = { local: true, place: 'this machine' };
  return { about, runs: createLocalRunSource(options, io), skills: await openFolderSkills(options, io) };
}

async function openClusterSources(options: UiOptions, io: Io): Promise<Sources> {
  rejectLocalPermissions(options);
  const { catalog, agentSkillsCatalog, agentProvidersCatalog, mcpProvidersCatalog } = options;
  const hasFolders = [catalog, agentSkillsCatalog, agentProvidersCatalog, mcpProvidersCatalog].some(Boolean);
  const folders = hasFolders ? await openFolderSkills(options, io) : undefined;
  let cluster: ClusterRuns;
  try {
    cluster = await connectCluster(options, io);
  } catch (error) {
    // Editing skills needs no cluster.
    if (!folders || !(error instanceof InputError) || (options.context ?? options.namespace ?? options.kubeconfig))
      throw error;
    const { createUnavailableRunSource } = await import('../../server/runs/source.ts');
    io.logger.warn(`only skills are shown. ${error.message}`);
    return { about: { local: false, place: 'no cluster' }, runs: createUnavailableRunSource(error), skills: folders };
  }
  const { createClusterRunSource, createClusterSkillSource } = await import('../../server/cluster.ts');
  const place = [cluster.context, `namespace ${cluster.namespace}`].filter(Boolean).join(', ');
  const skills = folders ?? createClusterSkillSource(cluster, options, io);
  return { about: { local: false, place }, runs: createClusterRunSource(cluster, io.signal), skills };
}

async function openFolderSkills(options: UiOptions, io: Io): Promise<Sources['skills']> {
  const message = "is for a cluster's catalog. Remove it, or remove --local and --catalog.";
  rejectFlags(options, ['catalogName', 'releaseNamespace'], message);
  const { createFolderSkillSource } = await import('../../server/skills/source.ts');
  return createFolderSkillSource(options, io);
}

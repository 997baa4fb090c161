import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'vitest';
import { skillwave } from '../../support/cli.ts';
import { startModelServer } from '../../support/model-server.ts';
import type { Reply, SeenRequest } from '../../support/model-server.ts';
import { writeFiles } from '../../support/scratch.ts';
import { cluster } from './kubectl.ts';
import { TestNamespace } from './namespace.ts';
import { controllerLogs, system } from './release.ts';

type ModelServer = Awaited<ReturnType<typeof startModelServer>>;

export interface Fixtures {
  /** A namespace for this test alone. */
  space: TestNamespace;
  /** Starts a model server, and points the namespace's workers at it. */
  serve: (reply?: (request: SeenRequest) => Reply | Promise<Reply>) => Promise<ModelServer>;
  /** Runs the built CLI against the test cluster and namespace. */
  cli: (args: string[], options?: Parameters<typeof skillwave>[1]) => ReturnType<typeof skillwave>;
  /** Creates a folder with these files. Unlike `scratch`, it is safe in concurrent tests. */
  folder: (files: Record<string, string | Uint8Array>) => string;
}

/** Spread into a spec, so that its steps call the server of `serve`, or no model at all. */
export const modelSpec = { model: 'openai/test-model' };
export const echoSpec = { model: 'echo' };

/** A promise that a model's reply waits for, so that a test can act in the middle of a call. */
export function createGate() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { opened, open };
}

async function collectDiagnostics(space: TestNamespace) {
  const reports = await Promise.allSettled([
    space.kubectl(['get', 'workflows,jobs,pods,events']),
    system.kubectl(['get', 'nodes,pods,endpoints']),
    space.kubectl(['logs', '-l', 'app.kubernetes.io/component=worker', '--tail=20', '--ignore-errors']),
    controllerLogs().then((logs) => logs.split('\n').filter((line) => line.includes(space.name))),
  ]);
  const texts = reports.map((report) => (report.status === 'fulfilled' ? report.value : String(report.reason)));
  return texts.flatMap((text) => (Array.isArray(text) ? text.slice(-20) : text)).join('\n');
}

export const it = test.extend<Fixtures>({
  space: async ({ task }, use) => {
    const space = new TestNamespace();
    await space.create();
    await use(space);
    if (task.result?.state === 'fail') console.error(await collectDiagnostics(space));
    await space.remove();
  },
  serve: async ({ space }, use) => {
    const servers: ModelServer[] = [];
    await use(async (reply) => {
      const server = await startModelServer({ host: cluster.host, reply });
      servers.push(server);
      await space.setEnvironment({ OPENAI_BASE_URL: `${server.url}/v1`, OLLAMA_HOST: server.url });
      return server;
    });
    await Promise.all(servers.map((server) => server.close()));
  },
  cli: async ({ space }, use) => {
    const env = { KUBECONFIG: cluster.kubeconfig };
    await use((args, options) => skillwave([...args, '-n', space.name], { ...options, env }));
  },
  folder: async ({ task }, use) => {
    const root = mkdtempSync(join(tmpdir(), `skillwave-${task.id}-`));
    await use((files) => writeFiles(mkdtempSync(join(root, 'files-')), files));
    rmSync(root, { recursive: true, force: true });
  },
});

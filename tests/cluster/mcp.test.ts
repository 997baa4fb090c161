import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe } from 'vitest';
import { startMcpServer } from '../support/mcp-server.ts';
import type { SeenRequest } from '../support/model-server.ts';
import { sample, samples } from '../support/paths.ts';
import { cluster } from './harness/kubectl.ts';
import { it, modelSpec } from './harness/test.ts';
import { toolsImage } from './harness/tools.ts';

const lastResult = ({ body }: SeenRequest) => body.messages.at(-1)?.content as string;

describe.concurrent('MCP', () => {
  it.skipIf(!toolsImage)(
    'lets an agent change the workspace through the real filesystem server',
    async ({ space, serve, cli, expect }) => {
      const write = { name: 'write_file', input: { path: 'notes.txt', content: 'Grüße.\n' } };
      await serve((request) => {
        const call = [write, { name: 'list_directory', input: { path: '.' } }][request.turn - 1];
        return call ? { calls: [call] } : lastResult(request);
      });

      const { output } = await space.run('files', {
        ...modelSpec,
        workspace: {},
        mcpProviders: [{ id: 'files', stdio: { command: 'mcp-server-filesystem', args: ['.'] } }],
        steps: [{ id: 'a', image: toolsImage, mcpProviders: ['files'], description: 'Take a note.' }],
      });
      expect(output).toContain('[FILE] notes.txt');
      expect((await cli(['output', 'files', '--patch'])).stdout).toContain('+++ b/notes.txt\n@@ -0,0 +1 @@\n+Grüße.\n');
    },
  );

  it("calls a server over HTTP with a token from the worker's Secret, and needs no tool container", async ({
    space,
    serve,
    expect,
    onTestFinished,
  }) => {
    const token = 'made-up-for-the-server';
    const server = await startMcpServer({ host: cluster.host, token });
    onTestFinished(() => server.close());
    let containers: string[] = [];
    const model = await serve(async (request) => {
      containers = (await space.pods('sums')).flatMap(({ spec }) => spec!.containers.map(({ name }) => name));
      return request.turn === 1 ? { calls: [{ name: 'add', input: { a: 1200, b: 34 } }] } : lastResult(request);
    });
    await space.setEnvironment({ OPENAI_BASE_URL: `${model.url}/v1`, SUMS_TOKEN: token });

    const streamableHttp = { url: server.url, headers: { Authorization: 'Bearer ${SUMS_TOKEN}' } };
    const { output } = await space.run('sums', {
      ...modelSpec,
      mcpProviders: [{ id: 'sums', streamableHttp }],
      steps: [{ id: 'a', mcpProviders: ['sums'], description: 'Add them.' }],
    });
    expect(output).toBe('1234');
    expect(server.calls).toEqual([{ name: 'add', input: { a: 1200, b: 34 } }]);
    expect(containers).toEqual(['worker']);
  });

  it.skipIf(!toolsImage || !samples)(
    "runs agentic-orchestration's filesystem smoke test unchanged, with its catalog",
    { tags: ['optional'] },
    async ({ space, serve, cli, expect }) => {
      const config = sample('agentic-orchestration/config');
      const folder = '/run/store/mcp-fs-workspace';
      const read = { name: 'read_text_file', input: { path: `${folder}/hello.txt` } };
      const model = await serve((request) => (request.turn === 1 ? { calls: [read] } : lastResult(request)));
      await space.setEnvironment({ OPENAI_BASE_URL: `${model.url}/v1`, FILESYSTEM_MCP_ALLOWED_DIRECTORY: folder });
      expect(await cli(['catalog', 'push', config])).toMatchObject({ status: 0 });

      const source = readFileSync(join(config, 'workflows/workflow_filesystem_smoke.yaml'), 'utf8');
      const { output } = await space.run('smoke', { source, defaults: { image: toolsImage } });
      expect(output).toContain('Greetings from the image.');
    },
  );
});

import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { skillwave } from '../support/cli.ts';
import { startModelServer } from '../support/model-server.ts';
import { repository, sample, samples } from '../support/paths.ts';
import { scratch } from '../support/scratch.ts';

/** A temporary folder in which `npx` finds the real filesystem server, so that it needs no registry. */
function folderWithServer() {
  const folder = scratch({ 'package.json': '{}' });
  mkdirSync(join(folder, 'node_modules/@modelcontextprotocol'), { recursive: true });
  for (const path of ['node_modules/.bin', 'node_modules/@modelcontextprotocol/server-filesystem']) {
    symlinkSync(join(repository, path), join(folder, path));
  }
  return folder;
}

it.skipIf(!samples)(
  "runs agentic-orchestration's filesystem smoke test unchanged, with its catalog",
  { tags: ['optional'] },
  async () => {
    const config = sample('agentic-orchestration/config');
    // The task names a folder under /run. The scripted model reads this one in its place.
    const allowed = scratch({ 'hello.txt': 'Greetings from the disk.\n' });
    const read = { name: 'read_text_file', input: { path: join(allowed, 'hello.txt') } };
    const model = await startModelServer({
      reply: ({ turn, body }) => (turn === 1 ? { calls: [read] } : (body.messages.at(-1)?.content as string)),
    });
    onTestFinished(() => model.close());
    const env = {
      OPENAI_BASE_URL: `${model.url}/v1`,
      FILESYSTEM_MCP_ALLOWED_DIRECTORY: allowed,
      TMPDIR: folderWithServer(),
      npm_config_offline: 'true',
      npm_config_update_notifier: 'false',
    };

    const file = join(config, 'workflows/workflow_filesystem_smoke.yaml');
    const ran = await skillwave(['run', file, '--catalog', config], { env });
    expect(ran).toMatchObject({ status: 0, stdout: expect.stringContaining('Greetings from the disk.') });
  },
);

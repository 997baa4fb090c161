import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { startGitServer } from '../support/git-server.ts';
import { repository } from '../support/paths.ts';
import { cluster } from './harness/kubectl.ts';
import { it } from './harness/test.ts';
import { secret, toolsImage } from './harness/tools.ts';

/** One turn in OpenAI's Responses API, which is all that Codex speaks. */
const responsesTurn = (item: object) => ({
  events: [
    { type: 'response.created', response: { id: 'resp_1' } },
    { type: 'response.output_item.done', output_index: 0, item },
    { type: 'response.completed', response: { id: 'resp_1' } },
  ],
});

const edit = ['*** Begin Patch', '*** Update File: README.md', '@@', '-Helo.', '+Hello.', '*** End Patch'].join('\n');
const call = {
  type: 'function_call',
  call_id: 'call_1',
  name: 'exec_command',
  arguments: JSON.stringify({ cmd: `apply_patch <<'END'\n${edit}\nEND` }),
};
const answer = { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'It is corrected.' }] };

it.skipIf(!toolsImage)(
  'has the real Codex CLI edit a file, as the shipped example does',
  async ({ space, serve, cli, expect, onTestFinished }) => {
    const git = await startGitServer({ host: cluster.host, files: { 'README.md': 'Helo.\n' } });
    onTestFinished(() => git.close());
    const model = await serve(({ body }) =>
      responsesTurn(JSON.stringify(body.input).includes('call_1') ? answer : call),
    );
    const own = { CODEX_API_KEY: 'made-up-for-codex', CODEX_BASE_URL: `${model.url}/v1`, CODEX_MODEL: 'test-model' };
    await space.apply(secret('skillwave-env-codex', own));
    const { spec } = parse(readFileSync(join(repository, 'config/workflows/codex.yaml'), 'utf8'));
    spec.workspace.git.url = git.url;
    spec.steps[0].image = toolsImage;

    expect((await space.run('codex', spec)).output).toBe('It is corrected.');
    expect(model.requests.map(({ path, headers }) => [path, headers.authorization])).toEqual([
      ['/v1/responses', 'Bearer made-up-for-codex'],
      ['/v1/responses', 'Bearer made-up-for-codex'],
    ]);
    expect(JSON.stringify(model.requests[0]?.body.input)).toContain('Correct the spelling in README.md.');
    const { stdout: patch } = await cli(['output', 'codex', '--patch']);
    expect(patch.match(/^diff .*/gm)).toEqual(['diff --git a/README.md b/README.md']);
    expect(patch).toContain('\n-Helo.\n+Hello.\n');
    expect((await cli(['logs', 'codex', 'edit'])).stdout).toContain('patch: completed');
  },
);

import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { isHandOff, longText, readingModel, withContextWindow } from '../support/context-window.ts';
import { llamaServer, startLlama } from '../support/llama.ts';
import { setUpLocalCli } from '../support/local.ts';
import type { ModelServerOptions } from '../support/model-server.ts';

const { text, answer } = longText();
const first = { name: 'read', input: { path: 'book.txt' } };

async function readBook(reply: ModelServerOptions['reply'], agent: object) {
  const user = await setUpLocalCli(reply);
  user.file('shelf/book.txt', `${text}THE END\n`);
  const workflow = user.workflow({
    agents: [{ id: 'm', type: 'openai', model: 'scripted', ...agent }],
    steps: [
      { id: 'read', agent: 'm', tools: ['read'], maxTurns: 200, description: 'List the code words in book.txt.' },
    ],
  });
  const run = await user.json('run', workflow, '--workspace', join(user.folder, 'shelf'));
  expect(run).toMatchObject({ status: 0, output: answer, steps: [{ health: 'Complete', attempts: 1 }] });
  return user;
}

it('reads 50,000 tokens through a window of 8,000, and no request is refused', async () => {
  expect(text.length / 4).toBeGreaterThan(50_000);
  const server = withContextWindow({ window: 8000 }, (request) => readingModel(request, first));
  const { requests } = await readBook(server.serve, { contextWindow: 8000 });
  expect(server.refused).toEqual([]);
  expect(requests.filter(isHandOff).length).toBeGreaterThan(50_000 / 8000);
});

it('reads them when only the server knows the window', async () => {
  const server = withContextWindow({ window: 8000 }, (request) => readingModel(request, first));
  await readBook(server.serve, {});
  expect(server.refused.length).toBeGreaterThan(0);
});

// The model is untrained, so the script supplies the replies. The real server counts tokens and rejects overflows.
it.skipIf(!llamaServer)("reads them despite a real llama-server's overflow errors", { timeout: 300_000 }, async () => {
  const llama = await startLlama({ context: 8000 });
  onTestFinished(() => llama.close());
  const refusals: string[] = [];
  await readBook(async (request) => {
    const body = JSON.stringify({ ...request.body, stream: false, stream_options: undefined, max_tokens: 1 });
    const response = await fetch(`${llama.url}/v1/chat/completions`, { method: 'POST', body });
    const said = (await response.json()) as { usage: { prompt_tokens: number }; error: { type: string } };
    if (response.ok) return { ...readingModel(request, first), usage: { input: said.usage.prompt_tokens, output: 20 } };
    refusals.push(said.error.type);
    return { status: response.status, body: said };
  }, {});
  expect(new Set(refusals)).toEqual(new Set(['exceed_context_size_error']));
});

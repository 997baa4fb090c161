import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { llamaServer, startLlama } from '../support/llama.ts';
import { laptop } from '../support/local.ts';
import type { ModelServerOptions } from '../support/model-server.ts';
import { isHandOff, limited, longText, reader } from '../support/reader.ts';

const { text, answer } = longText();
const first = { name: 'read', input: { path: 'book.txt' } };

async function readBook(reply: ModelServerOptions['reply'], agent: object) {
  const user = await laptop(reply);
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
  const server = limited({ window: 8000 }, (request) => reader(request, first));
  const { requests } = await readBook(server.serve, { contextWindow: 8000 });
  expect(server.refused).toEqual([]);
  expect(requests.filter(isHandOff).length).toBeGreaterThan(50_000 / 8000);
});

it('does so too where only the server knows the window', async () => {
  const server = limited({ window: 8000 }, (request) => reader(request, first));
  await readBook(server.serve, {});
  expect(server.refused.length).toBeGreaterThan(0);
});

// Its model knows nothing, so the script chooses the words. Whether a request fits, and its count, are the server's own.
it.skipIf(!llamaServer)("does so past a real llama-server's overflow error", { timeout: 300_000 }, async () => {
  const llama = await startLlama({ context: 8000 });
  onTestFinished(() => llama.close());
  const refusals: string[] = [];
  await readBook(async (request) => {
    const body = JSON.stringify({ ...request.body, stream: false, stream_options: undefined, max_tokens: 1 });
    const response = await fetch(`${llama.url}/v1/chat/completions`, { method: 'POST', body });
    const said = (await response.json()) as { usage: { prompt_tokens: number }; error: { type: string } };
    if (response.ok) return { ...reader(request, first), usage: { input: said.usage.prompt_tokens, output: 20 } };
    refusals.push(said.error.type);
    return { status: response.status, body: said };
  }, {});
  expect(new Set(refusals)).toEqual(new Set(['exceed_context_size_error']));
});

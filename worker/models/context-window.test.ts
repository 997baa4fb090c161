import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text as readText } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { chatChunk } from '../../tests/support/model-events.ts';
import { catchFailure } from '../../tests/support/model.ts';
import { closeServer } from '../../tests/support/ports.ts';
import { stepInPod, type StepOptions } from '../../tests/support/step.ts';
import { executeStep } from '../steps/execute.ts';

interface Behaviour {
  window?: number;
  /** The token count that it reports for a truncated prompt. */
  cutTo?: number;
  /** `ps` reports the window once the model is loaded, and `show` reports it if the model sets `num_ctx`. */
  reports?: 'ps' | 'show';
  type?: 'ollama' | 'openai';
  fingerprint?: string;
  /** If set, it reports these counts for every prompt, and truncates none. */
  counts?: object;
}

/** A server that silently truncates a long prompt, as Ollama does. */
async function startTruncatingServer(behaviour: Behaviour, options: StepOptions) {
  const { window = 4096, cutTo = window, reports, type = 'ollama', fingerprint, counts } = behaviour;
  const prompts: number[] = [];
  async function serve(request: IncomingMessage, response: ServerResponse) {
    const body = await readText(request);
    if (request.url === '/api/ps' && reports === 'ps') {
      const loaded = prompts.length > 0 ? [{ name: 'qwen3:latest', context_length: window }] : [];
      return response.end(JSON.stringify({ models: [{ name: 'other:latest', context_length: 512 }, ...loaded] }));
    }
    if (request.url === '/api/show' && reports) {
      const parameters = reports === 'show' ? `stop "x"\nnum_ctx    ${window}` : '';
      return response.end(JSON.stringify({ parameters, model_info: { 'qwen3.context_length': 40_960 } }));
    }
    if (request.url !== '/v1/chat/completions') return response.writeHead(404).end();
    const tokens = Math.ceil(body.length / 4.5);
    prompts.push(tokens);
    const isCut = !counts && tokens > window;
    const usage = { ...(counts ?? { prompt_tokens: isCut ? cutTo : tokens }), completion_tokens: 2 };
    const chunk = { ...chatChunk({ content: isCut ? 'Cut.' : 'Whole.' }, 'stop'), usage };
    return response.end(`data: ${JSON.stringify({ ...chunk, system_fingerprint: fingerprint })}\n\n`);
  }
  const server = createServer((request, response) => void serve(request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => closeServer(server));
  const baseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const { attemptOf } = await stepInPod({ ...options, writer: { type, model: 'qwen3', baseUrl } });
  return { attempt: attemptOf(), prompts };
}

const prose = (chars: number) => 'The quick brown fox jumps over the lazy dog. '.repeat(chars / 45);

const behaviours: Behaviour[] = [
  { reports: 'ps' },
  { reports: 'ps', cutTo: 2050 },
  { reports: 'ps', window: 5000 },
  { reports: 'show' },
  {},
  { cutTo: 4095 },
  { cutTo: 2050 },
  { window: 3000 },
  { type: 'openai' },
  { type: 'openai', reports: 'ps', window: 5000, fingerprint: 'fp_ollama' },
];

it.each(behaviours)('fails a task of 70 kB that a server truncates: %j', async (behaviour) => {
  const { attempt, prompts } = await startTruncatingServer(behaviour, { work: { description: prose(70_000) } });
  const window = (behaviour.window ?? 4096).toLocaleString('en-US');
  expect(await catchFailure(executeStep(attempt))).toMatchObject({
    reason: 'ContextOverflow',
    message: expect.stringContaining(`context window of ${window} tokens`),
  });
  expect([prompts.length, attempt.usages.length]).toEqual(behaviour.reports === 'show' ? [0, 0] : [1, 1]);
});

it.each(behaviours)("fits a dependency's long output to the window that it learns: %j", async (behaviour) => {
  const { attempt } = await startTruncatingServer(behaviour, {
    dependencies: [{ id: 'source', output: prose(70_000) }],
  });
  const { output, concern } = await executeStep(attempt);
  expect([output, concern]).toEqual(['Whole.', undefined]);
});

it.each(behaviours)('notices a prompt that is only a little too long: %j', async (behaviour) => {
  const description = prose(4.5 * (behaviour.type ? 1.4 : 1.1) * (behaviour.window ?? 4096));
  const { attempt } = await startTruncatingServer(behaviour, { work: { description } });
  const outcome = await executeStep(attempt).then(
    ({ concern }) => concern?.reason,
    (error) => error.failure.reason,
  );
  expect(outcome).toMatch(/ContextOverflow|PromptMayBeCut/);
});

it.each(behaviours)('accepts a prompt that nearly fills the window: %j', async (behaviour) => {
  const description = prose(4.5 * 0.9 * (behaviour.window ?? 4096));
  const { attempt } = await startTruncatingServer(behaviour, { work: { description } });
  const { output, concern } = await executeStep(attempt);
  expect([output, concern]).toEqual(['Whole.', undefined]);
});

it('reports a Concern if another server truncates the prompt at an unusual length', async () => {
  const { attempt } = await startTruncatingServer(
    { type: 'openai', window: 3000 },
    { work: { description: prose(70_000) } },
  );
  expect((await executeStep(attempt)).concern?.reason).toBe('PromptMayBeCut');
});

const cached = (tokens: number) => ({ prompt_tokens_details: { cached_tokens: tokens } });

it.each<[Behaviour['type'], object, string]>([
  ['openai', {}, prose(70_000)],
  ['openai', { prompt_tokens: 1000 }, prose(70_000)],
  ['openai', { prompt_tokens: 2048, ...cached(14_000) }, prose(70_000)],
  ['openai', { prompt_tokens: 15_001, ...cached(4096) }, prose(70_000)],
  ['openai', { prompt_tokens: 5001 }, '東京'.repeat(10_000)],
  ['ollama', { prompt_tokens: 512 }, prose(2000)],
  ['ollama', { prompt_tokens: 1000 }, prose(14_000)],
  ['ollama', { prompt_tokens: 1200 }, prose(20_000)],
])('accepts an untruncated prompt for which %s counts %j', async (type, counts, description) => {
  const { attempt } = await startTruncatingServer({ type, counts }, { work: { description } });
  const { output, concern } = await executeStep(attempt);
  expect([output, concern]).toEqual(['Whole.', undefined]);
});

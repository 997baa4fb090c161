import { onTestFinished } from 'vitest';
import type { Agent } from '../../core/catalog/agent.ts';
import type { Environment } from '../../core/environment.ts';
import { transcriptMessageSchema, type MessagePart, type TranscriptMessage } from '../../core/run/transcript.ts';
import { StepFailure } from '../../worker/attempt/attempt.ts';
import type { ModelRequest } from '../../worker/models/model.ts';
import { openModel } from '../../worker/models/open.ts';
import type { Tool } from '../../worker/tools/tool.ts';
import { fakeAttempt, type FakeAttemptOptions } from './attempt.ts';
import { startModelServer, type Reply, type SeenRequest } from './model-server.ts';

export const KEY = 'sk-test-0123456789abcdef';

export const question: TranscriptMessage = { role: 'user', text: 'What is the weather?' };

export const weather: Tool = {
  name: 'weather',
  description: 'Tells the weather.',
  inputSchema: { type: 'object', properties: { city: { type: 'string' } } },
  call: async (input) => ({ text: `Sunny in ${(input as { city: string }).city}` }),
};

export type Script = Reply[] | ((request: SeenRequest) => Reply | Promise<Reply>);

/** Starts a model server for this test. A list of replies is served in order, and then the last one repeats. */
export async function scriptedServer(script: Script) {
  let position = 0;
  const reply = Array.isArray(script) ? () => script[Math.min(position++, script.length - 1)]! : script;
  const server = await startModelServer({ reply });
  onTestFinished(() => server.close());
  return server;
}

interface ClientOptions {
  agent?: Partial<Agent>;
  env?: Environment;
  fallbacks?: Agent[];
  attempt?: FakeAttemptOptions;
}

/** Creates a client for the server at `url`. It records its retry delays instead of sleeping. */
export async function createTestClient(url: string, { agent, env, fallbacks, attempt: given }: ClientOptions = {}) {
  const attempt = fakeAttempt(given);
  const waits: number[] = [];
  const model = await openModel(
    {
      id: 'writer',
      type: 'openai',
      model: agent?.type === 'anthropic' ? 'claude-haiku-4-5' : 'm',
      baseUrl: url,
      ...agent,
    },
    env ?? { OPENAI_API_KEY: KEY, ANTHROPIC_API_KEY: KEY },
    { fallbacks, retryPolicy: { random: () => 0.5, sleep: async (ms) => void waits.push(ms) } },
  );
  const ask = (request: Partial<ModelRequest> = {}) =>
    model.call({ system: 'Be brief.', messages: [question], ...request }, attempt);
  return { ask, attempt, waits };
}

export async function scriptedModel(script: Script, options?: ClientOptions) {
  const { url, requests } = await scriptedServer(script);
  return { url, requests, ...(await createTestClient(url, options)) };
}

/** The history after a turn, as a later attempt has it: through JSON and the transcript's schema. */
export function historyAfter(parts: MessagePart[]): TranscriptMessage[] {
  const calls = parts.filter((part) => part.type === 'call');
  const results = calls.map(({ id, name }) => ({ callId: id, name, text: 'Sunny', isError: false }));
  const messages = [question, { role: 'assistant', parts }, { role: 'tool', results }];
  return transcriptMessageSchema.array().parse(JSON.parse(JSON.stringify(messages)));
}

export async function catchFailure(work: Promise<unknown>) {
  const outcome = await work.catch((error: unknown) => error);
  if (outcome instanceof StepFailure) return outcome.failure;
  throw new Error(`Expected a StepFailure, but got ${JSON.stringify(outcome)?.slice(0, 300)}`, { cause: outcome });
}

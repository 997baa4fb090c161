import { LLMock } from '@copilotkit/aimock';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { llamaServer, startLlama } from '../../tests/support/llama.ts';
import { createTestClient, catchFailure, historyAfter, weather } from '../../tests/support/model.ts';
import { getReplyText } from './model.ts';

async function aimock() {
  const mock = new LLMock({ port: 0, host: '127.0.0.1', chunkSize: 4 });
  await mock.start();
  onTestFinished(() => mock.stop());
  return mock;
}

describe('aimock', () => {
  const env = { ANTHROPIC_API_KEY: 'test', HF_TOKEN: 'test' };

  it.each(['openai', 'crewai', 'anthropic', 'ollama', 'huggingface', 'vllm', 'jetstream'] as const)(
    'completes a conversation with tool calls as type %s',
    async (type) => {
      const mock = await aimock();
      const toolCalls = ['Rome', 'Oslo'].map((city) => ({ name: 'weather', arguments: JSON.stringify({ city }) }));
      mock.on({ hasToolResult: true }, { content: 'Sunny in both.' }).on({}, { toolCalls });
      const { ask } = await createTestClient(mock.url, { agent: { type }, env });
      const { parts } = await ask({ tools: [weather] });
      expect(parts).toMatchObject([{ input: { city: 'Rome' } }, { input: { city: 'Oslo' } }]);
      expect(getReplyText((await ask({ tools: [weather], messages: historyAfter(parts) })).parts)).toBe(
        'Sunny in both.',
      );
    },
  );

  it.each(['openai', 'anthropic'] as const)('never accepts a truncated stream as type %s', async (type) => {
    const mock = await aimock();
    mock.on({}, { content: 'A reply of many, many pieces.' }, { truncateAfterChunks: 4, latency: 5 });
    expect((await catchFailure((await createTestClient(mock.url, { agent: { type } })).ask())).reason).toBe(
      'StreamCut',
    );
  });
});

describe.skipIf(!llamaServer)('llama-server (needs SKILLWAVE_LLAMA_SERVER)', () => {
  let llama: Awaited<ReturnType<typeof startLlama>>;
  beforeAll(async () => void (llama = await startLlama({ context: 4096 })));
  afterAll(() => llama.close());

  // The model emits random characters, so only a schema makes it produce something and then stop.
  it('keeps to a JSON Schema, and reports usage', async () => {
    const { ask, attempt } = await createTestClient(llama.url);
    const properties = { sky: { enum: ['clear', 'grey'] } };
    const { parts, usage } = await ask({
      jsonSchema: { type: 'object', properties, required: ['sky'], additionalProperties: false },
    });
    expect(getReplyText(parts)).toMatch(/\{\s*"sky"\s*:\s*"(clear|grey)"\s*\}/);
    expect(usage.inputTokens).toBeGreaterThan('Be brief.What is the weather?'.length);
    expect(usage.outputTokens).toBeGreaterThan(12);
    expect(attempt.warnings).toEqual([]);
  });

  describe.each(['openai', 'anthropic'] as const)('as type %s', (type) => {
    it('accepts a history with calls, and reports usage at the output limit', async () => {
      // At temperature 0 it repeats its likeliest character for ever.
      const { ask, attempt } = await createTestClient(llama.url, {
        agent: { type, temperature: 0, maxOutputTokens: 8 },
      });
      const messages = historyAfter([{ type: 'call', id: 'call_1', name: 'weather', input: '{"malformed' }]);
      expect((await catchFailure(ask({ tools: [weather], messages }))).reason).toBe('OutputLimit');
      const [usage] = attempt.usages;
      expect(usage).toMatchObject({ outputTokens: 8, inputTokens: expect.toSatisfy((tokens: number) => tokens > 30) });
      // This model's tokens are single bytes, which is the worst case for the bound.
      expect(attempt.permits[0]!.tokens).toBeGreaterThanOrEqual(usage!.inputTokens + 8);
    });

    it('fails at once where the prompt overflows the context', async () => {
      const { ask, waits } = await createTestClient(llama.url, { agent: { type } });
      const overflow = ask({ system: 'x'.repeat(5000) });
      await expect(overflow).rejects.toHaveProperty('window', 4096);
      expect(await catchFailure(overflow)).toEqual({
        reason: 'ContextOverflow',
        retryable: false,
        message: expect.stringContaining('4096'),
      });
      expect(waits).toEqual([]);
    });
  });
});

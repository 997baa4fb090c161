import { expect, it } from 'vitest';
import { scriptedModel } from '../../tests/support/model.ts';
import { ContextOverflow } from './model.ts';

it.each([
  [256, { message: 'request (900 tokens) exceeds the available context size', n_prompt_tokens: 900, n_ctx: 256 }],
  [8192, { message: "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens." }],
  [4096, { message: 'The decoder prompt (length 5000) is longer than the maximum model length of 4096.' }],
  [200_000, { message: 'prompt is too long: 210000 tokens > 200000 maximum' }],
  [200_000, { message: 'input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000' }],
  [32_768, { message: 'The input token count (40000) exceeds the maximum number of tokens allowed (32768).' }],
  [2048, { message: '`inputs` tokens + `max_new_tokens` must be <= 2048. Given: 3000 `inputs` tokens' }],
  [undefined, { message: 'Your input exceeds the context window of this model.' }],
])('learns the window %s from the overflow %j', async (window, error) => {
  const { ask } = await scriptedModel([{ status: 400, body: { error } }]);
  const thrown: unknown = await ask().catch((reason: unknown) => reason);
  expect(thrown).toBeInstanceOf(ContextOverflow);
  expect(thrown).toHaveProperty('window', window);
});

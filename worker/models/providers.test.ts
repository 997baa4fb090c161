import { describe, expect, it } from 'vitest';
import type { Agent } from '../../core/catalog/agent.ts';
import type { Environment } from '../../core/environment.ts';
import { catchFailure } from '../../tests/support/model.ts';
import { resolveEndpoint } from './providers.ts';

// Resolving an endpoint opens no connection, so these tests may name the real hosts.
const resolve = (agent: Partial<Agent>, env: Environment = {}) => resolveEndpoint({ id: 'writer', ...agent }, env);
const refusal = (agent: Partial<Agent>, env?: Environment) =>
  catchFailure(Promise.resolve().then(() => resolve(agent, env)));
const keys = { OPENAI_API_KEY: 'o', ANTHROPIC_API_KEY: 'a', HF_TOKEN: 'h' };

describe('the address', () => {
  it.each([
    ['openai', 'responses', 'https://api.openai.com/v1', 'o'],
    ['crewai', 'responses', 'https://api.openai.com/v1', 'o'],
    ['anthropic', 'anthropic', 'https://api.anthropic.com/v1', 'a'],
    ['huggingface', 'chat', 'https://router.huggingface.co/v1', 'h'],
    ['ollama', 'chat', 'http://127.0.0.1:11434/v1', undefined],
  ] as const)('of %s has a default, which gets only its own key', (type, api, baseUrl, key) => {
    const endpoint = resolve({ type }, keys);
    expect([endpoint.api, endpoint.baseUrl, endpoint.key]).toEqual([api, baseUrl, key]);
  });

  it.each([
    ['openai', ['OPENAI_BASE_URL', 'OPENAI_API_BASE']],
    ['anthropic', ['ANTHROPIC_BASE_URL', 'ANTHROPIC_API_URL']],
    ['ollama', ['OLLAMA_HOST']],
    ['huggingface', ['HUGGINGFACE_API_BASE']],
    ['vllm', ['VLLM_BASE_URL']],
    ['jetstream', ['JETSTREAM_BASE_URL']],
  ] as const)("of %s is the agent's own, else the first variable that is not blank", (type, variables) => {
    const env: Record<string, string> = { ...keys };
    for (const [at, name] of variables.entries()) env[name] = `http://host${at}`;
    expect(resolve({ type, baseUrl: 'http://own' }, env).baseUrl).toBe('http://own/v1');
    for (const [at, name] of variables.entries()) {
      expect(resolve({ type }, env)).toMatchObject({ baseUrl: `http://host${at}/v1`, urlSetting: name });
      env[name] = ' ';
    }
  });

  it.each([
    ['http://h:8000', 'http://h:8000/v1'],
    ['http://h:8000///', 'http://h:8000/v1'],
    [' http://h/v1/ ', 'http://h/v1'],
    ['http://h/v1/chat/completions/', 'http://h/v1'],
    ['http://h/api/chat/completions', 'http://h/api'],
    ['http://h/chat/completions', 'http://h'],
    ['https://h/team/llm', 'https://h/team/llm/v1'],
    ['https://h/v1beta/openai/', 'https://h/v1beta/openai'],
    ['https://h/api/paas/v4', 'https://h/api/paas/v4'],
    ['llm.example.com:8443', 'https://llm.example.com:8443/v1'],
    ['localhost:8000', 'http://localhost:8000/v1'],
    ['vllm.models.svc:8000/v1', 'http://vllm.models.svc:8000/v1'],
    ['llm.example.com/v1', 'https://llm.example.com/v1'],
  ])('%s is read as %s, and speaks Chat Completions without a key', (baseUrl, expected) => {
    expect(resolve({ type: 'openai', baseUrl })).toMatchObject({ baseUrl: expected, api: 'chat' });
  });

  it.each([
    ['http://h/', 'http://h/v1'],
    ['http://h/v1', 'http://h/v1'],
    ['http://h/v1/messages', 'http://h/v1'],
    ['http://h/v1/account/gateway/anthropic', 'http://h/v1/account/gateway/anthropic/v1'],
  ])('%s is read as %s for Anthropic', (baseUrl, expected) => {
    expect(resolve({ type: 'anthropic', baseUrl }, keys).baseUrl).toBe(expected);
  });

  it.each([
    ['gpu-box', 'http://gpu-box:11434/v1'],
    ['gpu.example.com:80', 'http://gpu.example.com/v1'],
    ['gpu-box:8080/', 'http://gpu-box:8080/v1'],
    ['0.0.0.0', 'http://127.0.0.1:11434/v1'],
    [':9000', 'http://127.0.0.1:9000/v1'],
    ['::1', 'http://[::1]:11434/v1'],
    ['[::]:9000', 'http://[::1]:9000/v1'],
    ['https://gpu.example.com/ollama', 'https://gpu.example.com/ollama/v1'],
    ['http://gpu-box:11434/api/chat', 'http://gpu-box:11434/v1'],
    ['http://gpu-box:11434/v1', 'http://gpu-box:11434/v1'],
  ])('OLLAMA_HOST=%s is read as %s', (OLLAMA_HOST, expected) => {
    expect(resolve({ type: 'ollama', baseUrl: 'workflow' }, { OLLAMA_HOST }).baseUrl).toBe(expected);
  });

  it.each(['vllm', 'jetstream'] as const)('must be given for %s', async (type) => {
    const failure = await refusal({ type }, { OPENAI_BASE_URL: 'http://other' });
    expect(failure).toMatchObject({ reason: 'MissingBaseUrl', retryable: false });
    expect(failure.message).toContain(`${type.toUpperCase()}_BASE_URL`);
  });

  it.each(['ftp://h', 'http://', 'not a url', '/v1', 'http://me:hunter2@h'])(
    '%s is rejected with an error that names the variable and hides the value',
    async (OPENAI_API_BASE) => {
      const { reason, message } = await refusal({}, { OPENAI_API_BASE });
      expect(reason).toBe('InvalidBaseUrl');
      expect(message).toContain("can't use OPENAI_API_BASE");
      expect(message).not.toContain('hunter2');
    },
  );
});

describe('the model', () => {
  it.each([
    [undefined, undefined, 'responses', 'gpt-4o-mini'],
    ['openai', 'openai/gpt-4o', 'responses', 'gpt-4o'],
    ['crewai', 'openai/gpt-4o', 'responses', 'gpt-4o'],
    ['crewai', 'anthropic/claude-x', 'anthropic', 'claude-x'],
    [undefined, 'ollama/library/llama3.2', 'chat', 'library/llama3.2'],
    ['openai', 'anthropic/claude-x', 'responses', 'anthropic/claude-x'],
    ['huggingface', 'openai/gpt-oss-20b', 'chat', 'openai/gpt-oss-20b'],
    ['huggingface', 'huggingface/Qwen/Qwen3-4B', 'chat', 'Qwen/Qwen3-4B'],
  ] as const)("of type %s named %s loses only its own type's prefix", (type, model, api, sent) => {
    expect(resolve({ type, model }, { ...keys, OPENAI_MODEL_NAME: 'other' })).toMatchObject({ api, model: sent });
  });
});

describe('the key', () => {
  it.each([
    [{ type: 'openai' }, 'OPENAI_API_KEY'],
    [{ type: 'anthropic', baseUrl: 'http://h' }, 'ANTHROPIC_API_KEY'],
    [{ type: 'huggingface' }, 'HF_TOKEN or HUGGINGFACE_API_KEY'],
    [{ type: 'ollama', apiKeyEnv: 'MINE' }, 'MINE'],
    [{ type: 'ollama', apiKeyEnv: 'constructor' }, 'constructor'],
  ] as const)('is named when it is missing, with where to set it: %j', async (agent, variable) => {
    const failure = await refusal(agent, { OPENAI_API_KEY: ' ' });
    expect(failure).toMatchObject({ reason: 'MissingKey', retryable: false });
    expect(failure.message).toMatch(new RegExp(`Set ${variable} in the shell.*Secret skillwave-env`));
  });

  it("comes from apiKeyEnv alone where that is named, never from the type's variable", async () => {
    expect(resolve({ apiKeyEnv: 'MINE' }, { ...keys, MINE: 'mine\n' }).key).toBe('mine');
    expect((await refusal({ apiKeyEnv: 'MINE' }, keys)).reason).toBe('MissingKey');
  });

  it('is optional for vllm, and has two variables for huggingface', () => {
    expect(resolve({ type: 'vllm', baseUrl: 'http://h' }, keys).key).toBeUndefined();
    expect(resolve({ type: 'vllm', baseUrl: 'http://h' }, { VLLM_API_KEY: 'v' }).key).toBe('v');
    expect(resolve({ type: 'huggingface' }, { HUGGINGFACE_API_KEY: 'second' }).key).toBe('second');
  });

  it('is rejected, and not shown, if it is invalid in a header', async () => {
    const { reason, message } = await refusal({}, { OPENAI_API_KEY: 'sk-first\nsecond' });
    expect(reason).toBe('InvalidKey');
    expect(message).not.toContain('sk-first');
  });
});

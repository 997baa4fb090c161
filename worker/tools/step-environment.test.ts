import { expect, it } from 'vitest';
import { agentStep, fakeAttempt } from '../../tests/support/attempt.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { AgentKeys, withoutWorkerVariables } from '../redact/known-secrets.ts';
import { buildSecretVariables } from './step-environment.ts';

const catalog = { agents: new Map([['writer', { id: 'writer', apiKeyEnv: 'OWN' }]]) };

function variablesFrom(secrets: string[]) {
  const folder = scratch({
    'a/A': '1',
    'a/B': '1',
    'a/tls.crt': '',
    'a/..data/A': '1',
    'b/B': '2',
    'c/PASSWORD': Buffer.from('caf\xe9', 'latin1'),
    'd/TOKEN': 'pasted \n',
    'd/PEM': 'one\ntwo\n',
    'skillwave-env/C': '3',
  });
  const env = { SKILLWAVE_SECRETS_DIR: folder };
  const attempt = fakeAttempt({ env, step: { ...agentStep(), toolContainer: { secrets, modelShell: false } } });
  return {
    variables: buildSecretVariables({ attempt, keys: new AgentKeys(catalog, env) }),
    warnings: attempt.warnings,
  };
}

it("sets the keys of the step's Secrets, and warns of one that is not a valid variable name", () => {
  expect(variablesFrom(['a', 'b'])).toEqual({
    variables: { A: '1', B: '2' },
    warnings: [expect.stringContaining('The key tls.crt of the Secret a is left out')],
  });
});

it('names a key that is not text, and never passes on a damaged value', () => {
  expect(variablesFrom(['c'])).toEqual({
    variables: {},
    warnings: [expect.stringContaining('The key PASSWORD of the Secret c is left out: it is not UTF-8 text')],
  });
});

it('keeps a space at the end of a value of one line, and warns of it', () => {
  expect(variablesFrom(['d'])).toEqual({
    variables: { TOKEN: 'pasted ', PEM: 'one\ntwo\n' },
    warnings: [expect.stringContaining('The key TOKEN of the Secret d starts or ends with white space')],
  });
});

it("refuses the worker's own Secret, and one that is missing", () => {
  expect(() => variablesFrom(['skillwave-env'])).toThrow('reserved for the worker');
  expect(() => variablesFrom(['gone'])).toThrow('the Secret gone, which is missing');
});

it("keeps settings and agents' keys, under any name, from a local runner", () => {
  const env = {
    PATH: '/bin',
    SKILLWAVE_HOME: '/h',
    ANTHROPIC_API_KEY: 'x',
    OWN: 'own-key-123',
    COPY: 'Bearer own-key-123',
  };
  expect(withoutWorkerVariables(env, new AgentKeys(catalog, env))).toEqual({ PATH: '/bin' });
});

import fc from 'fast-check';
import { expect, it } from 'vitest';
import { scratch } from '../../tests/support/scratch.ts';
import { AgentKeys, findKnownSecrets } from './known-secrets.ts';
import { Mask } from './mask.ts';

const secret = 'p@ss "wörd"/+?>>>&0123456789';
const base64 = (text: string) => Buffer.from(text).toString('base64');

it.each([
  ['as it is', secret],
  ['in JSON', JSON.stringify(secret).slice(1, -1)],
  ['in ASCII JSON', String.raw`p@ss \"w\u00f6rd\"/+?>>>&0123456789`],
  ['in a URL', encodeURIComponent(secret)],
  ['in a form', new URLSearchParams({ a: secret }).toString().slice(2)],
  ['in base64', base64(secret)],
  ['in base64 after echo', base64(`${secret}\n`)],
])('masks a value %s', (_, spelling) => {
  expect(new Mask([`${secret}\n`]).text(`<${spelling}>`)).toBe('<[masked]>');
});

it.each(['a:', 'ab:', 'abc:'])('masks a value inside the base64 of a login that starts with %s', (user) => {
  for (const encoding of ['base64', 'base64url'] as const) {
    const text = Buffer.from(`${user}${secret}!`).toString(encoding);
    expect(new Mask([secret]).text(text)).toMatch(/^.{2,6}\[masked\].{1,5}$/);
  }
});

it('masks base64 that is wrapped, and each line of a key by itself', () => {
  const lines = ['A1'.repeat(32), 'B2'.repeat(32)];
  const key = `-----BEGIN KEY-----\n${lines.join('\n')}\n-----END KEY-----\n`;
  const mask = new Mask([key]);
  expect(mask.text(base64(key).replaceAll(/.{76}/g, '$&\n'))).toBe('[masked]');
  expect(mask.text(`3: ${lines[1]}\n4: -----END KEY-----`)).toBe('3: [masked]\n4: -----END KEY-----');
});

it('leaves nothing of two secrets that overlap', () => {
  expect(new Mask(['abcdefgh', 'efghijkl']).text('-abcdefghijkl-')).toBe('-[masked]-');
});

it('masks a stream like the whole text, wherever the chunks end', () => {
  const text = (minLength: number, maxLength: number) =>
    fc.string({ unit: fc.constantFrom('a', 'b', '😀'), minLength, maxLength });
  const sizes = fc.array(fc.integer({ min: 1, max: 7 }), { minLength: 1 });
  const property = fc.property(fc.array(text(2, 5), { maxLength: 3 }), text(0, 60), sizes, (values, whole, steps) => {
    const mask = new Mask(values);
    const stream = mask.stream();
    const bytes = Buffer.from(whole);
    let shown = '';
    for (let at = 0, turn = 0; at < bytes.length; turn++) {
      shown += stream.write(bytes.subarray(at, (at += steps[turn % steps.length]!)));
    }
    expect(shown + stream.end()).toBe(mask.text(whole));
  });
  fc.assert(property, { numRuns: 2000 });
});

it('buffers only text that may start a secret', () => {
  expect(new Mask(['sk-0123456789']).stream().write(Buffer.from('ready. sk-01'))).toBe('ready. ');
});

it('distinguishes secrets from the settings beside them', () => {
  const folder = scratch({
    'skillwave-env/OPENAI_API_KEY': 'sk-model-key',
    'skillwave-env/OPENAI_BASE_URL': 'http://models.test:8000/v1',
    'skillwave-env/OPENAI_MODEL_NAME': 'claude-sonnet-4-5',
    'skillwave-env/TEAM': 'platform-team',
    'skillwave-env/ACME': 'f3a9c1d2e4b5a6c7',
    'skillwave-env/DATA': '/srv/data-2026/files',
    'git/username': 'deploy-robot',
    'git/password': 'tiger',
    'git/known_hosts': 'git.test ssh-ed25519 AAAA',
    'push/ENVIRONMENT': 'production',
    'push/DEBUG': 'true',
    'push/REMOTE': 'https://bot:long%40password@git.test/a.git?access_token=query-token',
  });
  const env = {
    SKILLWAVE_SECRETS_DIR: folder,
    GITHUB_TOKEN: 'ghp_abcdefgh',
    VLLM_API_KEY: 'EMPTY',
    TERM: 'xterm-256color',
  };
  expect(findKnownSecrets(env).sort()).toEqual(
    [
      'sk-model-key',
      'f3a9c1d2e4b5a6c7',
      'tiger',
      'long%40password',
      'long@password',
      'query-token',
      'ghp_abcdefgh',
    ].sort(),
  );
});

it('leaves common words alone, though their variables are named like secrets', () => {
  const env = {
    OPENAI_API_KEY: 'anything',
    DEPLOY_TOKEN: 'production',
    SORT_KEY: 'created_at',
    AUTH_METHOD: 'client_credentials',
    POSTGRES_PASSWORD: 'postgres',
    DB_PASSWORD: 'swordfish',
    API_TOKEN: 'qWeRtYuIoP',
    HF_TOKEN: 'topsecret',
  };
  expect(findKnownSecrets(env)).toEqual(['swordfish', 'qWeRtYuIoP', 'topsecret']);
  expect([...new AgentKeys({ agents: new Map() }, env).values()]).toEqual(['topsecret']);
});

it("masks a key whose name starts as agentic-orchestration's settings do", () => {
  const env = { AGENTIC_SEARCH_API_KEY: 'tvly-0123456789', AGENTIC_STEP_CONTEXT_CHARS: '100000000' };
  expect(findKnownSecrets(env)).toEqual(['tvly-0123456789']);
  expect(findKnownSecrets({ SKILLWAVE_SECRETS_DIR: scratch({ 'push/AGENTIC_VERBOSE_LEVEL': 'everything' }) })).toEqual(
    [],
  );
});

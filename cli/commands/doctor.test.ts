import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { answer } from '../../tests/support/api-server.ts';
import { skillwave } from '../../tests/support/cli.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { fakeTerminal } from '../../tests/support/terminal.ts';
import { manifestText } from '../../tests/support/workflow.ts';
import type { DoctorFinding } from '../doctor/findings.ts';
import type { DoctorOptions } from '../doctor/doctor.ts';
import { doctorCommand } from './doctor.ts';

const doctor = doctorCommand.action;

const KEY = 'sk-0123456789abcdefghij';

async function examine(options: DoctorOptions, env: Record<string, string> = {}, spec?: object) {
  const home = scratch(spec && { 'test.yaml': manifestText(spec) });
  const terminal = fakeTerminal({ PATH: process.env.PATH!, SKILLWAVE_HOME: home, ...env });
  const status = await doctor(spec && join(home, 'test.yaml'), { local: true, output: 'json', ...options }, terminal);
  expect(JSON.stringify(terminal.printed)).not.toContain(KEY);
  const { ok, findings } = JSON.parse(terminal.printed.stdout) as { ok: boolean; findings: DoctorFinding[] };
  expect(status).toBe(ok ? 0 : 1);
  const of = (name: string) =>
    findings.flatMap(({ check, status, message, mend }) =>
      check === name ? `${status}: ${message} ${mend ?? ''}` : [],
    );
  return { ok, of, home };
}

async function serve(handle: (request: IncomingMessage, response: ServerResponse) => unknown) {
  const seen: IncomingMessage[] = [];
  const server = createServer((request, response) => void (seen.push(request), handle(request, response)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, seen, server };
}

const like = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));

describe('this machine', () => {
  it('passes with nothing configured, and leaves no files', async () => {
    const { ok, of, home } = await examine({});
    expect([ok, of('machine'), of('cluster')]).toEqual([true, like(/^ok: Runs can be kept/, /^ok: .*git version/), []]);
    expect(readdirSync(join(home, 'runs'))).toEqual([]);
  });

  it('fails if runs cannot be stored, and only warns about a missing git', async () => {
    const { of } = await examine({}, { SKILLWAVE_HOME: join(scratch({ file: '' }), 'file'), PATH: scratch() });
    expect(of('machine')).toEqual(like(/^error: .*Set SKILLWAVE_HOME/, /^warning: .*Install git/));
  });
});

it('names a catalog file that fails to load, and an empty folder', async () => {
  const broken = scratch({ 'agent_skills/a.yaml': 'id: [', 'agent_skills/b.yaml': 'id: b\ncontent: {body: B.}' });
  const { ok, of } = await examine({ catalog: [broken, scratch()] });
  expect(ok).toBe(false);
  expect(of('catalog')).toEqual(
    expect.arrayContaining(like(/has 1 skill,/, /^error: .*a\.yaml:1/, /^error: .*holds no/)),
  );
});

describe('model settings', () => {
  it('selects no model from the environment, and contacts none without --probe', async () => {
    const { url, seen } = await serve(() => {});
    const env = { OPENAI_API_KEY: KEY, OPENAI_BASE_URL: `${url}?key=${KEY}` };
    expect((await examine({}, env)).of('model')).toEqual(like(/^skipped: No model is named/));
    expect((await examine({ model: 'openai/m' }, env)).of('model')).toEqual(
      like(/^ok: .*"openai\/m" .*the address in OPENAI_BASE_URL, with the key in OPENAI_API_KEY/),
    );
    expect(seen).toEqual([]);
  });

  it.each([
    [{}, /no API key\. Set OPENAI_API_KEY/],
    [{ OPENAI_API_KEY: `${KEY}\nx` }, /line break/],
    [{ OPENAI_BASE_URL: `ftp://${KEY}` }, /not an HTTP address\. Write it like/],
    [{ OPENAI_BASE_URL: `https://me:${KEY}@models.example` }, /a user name or a password/],
    [{ OPENAI_BASE_URL: KEY }, /OPENAI_BASE_URL: it seems to hold a key/],
  ])('refuses %o without showing it', async (env, pattern) => {
    const { ok, of } = await examine({ model: 'openai/m' }, env);
    expect([ok, of('model')]).toEqual([false, like(pattern)]);
  });

  it('checks each agent that the workflow can call, with its fallback, and no other', async () => {
    const agents = [
      { id: 'first', type: 'openai', apiKeyEnv: 'OWN_KEY', fallback: 'second' },
      { id: 'second', type: 'anthropic' },
      { id: 'unused', type: 'vllm' },
    ];
    const { of } = await examine(
      {},
      { OWN_KEY: KEY },
      { agents, steps: [{ id: 'a', agent: 'first', description: 'Go.' }] },
    );
    expect(of('model')).toEqual(
      like(/^ok: Agent "first".*key in OWN_KEY/, /^error: Agent "second".*ANTHROPIC_API_KEY/),
    );
  });

  it('reports a skill with unmet requirements, and a missing one', async () => {
    const catalog = [scratch({ 'agent_skills/a.yaml': 'id: a\nrequired_env: [TOKEN]\ncontent: {body: A.}' })];
    const spec = { steps: [{ id: 'a', agent: 'echo', skills: ['a'], description: 'Go.' }] };
    expect((await examine({ catalog }, {}, spec)).of('workflow')).toEqual(like(/^ok/, /^warning: .*variable TOKEN/));
    expect((await examine({}, {}, spec)).of('workflow')).toEqual(like(/^error: .*names the skill "a"/));
  });
});

describe('--probe', () => {
  const probed = async (url: string, more: DoctorOptions = {}) => {
    const env = { OPENAI_BASE_URL: url, OPENAI_API_KEY: KEY, ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: KEY };
    return (await examine({ model: 'openai/small', probe: true, ...more }, env)).of('model').at(-1);
  };

  it.each([
    ['openai/small', { authorization: `Bearer ${KEY}` }],
    ['anthropic/small', { 'x-api-key': KEY, 'anthropic-version': '2023-06-01' }],
  ])('asks the server of %s for its models, and for nothing else', async (model, headers) => {
    const { url, seen } = await serve((_, response) => answer(response, 200, { data: [{ id: 'small' }] }));
    expect(await probed(url, { model })).toMatch(/^ok: .*answers, and has small/);
    expect(seen).toMatchObject([{ method: 'GET', url: expect.stringMatching(/^\/v1\/models\b/), headers }]);
  });

  it.each([
    [200, { data: [{ id: 'smal' }] }, /^warning: .*does not list small.*Did you mean "smal"/],
    [200, { page: 'Welcome' }, /^error: .*Check OPENAI_BASE_URL/],
    [401, { error: { message: `Wrong key ${KEY}` } }, /^error: .*401 \(Wrong key \*\*\*\).*Check OPENAI_API_KEY/],
    [404, {}, /^warning: .*gave no list of models/],
    [302, {}, /^error: .*redirects/],
  ])('explains the answer %i %j', async (status, body, pattern) => {
    expect(await probed((await serve((_, response) => answer(response, status, body))).url)).toMatch(pattern);
  });

  it('times out on a silent server, and reports one that is down', async () => {
    const { url, server } = await serve(() => {});
    expect(await probed(url, { timeout: 1 })).toMatch(/^error: .*no answer came in 1s.*--timeout/);
    await new Promise((resolve) => server.close(resolve).closeAllConnections());
    expect(await probed(url)).toMatch(/^error: .*could not be reached.*ECONNREFUSED/);
  });

  it.each([
    [{ probe: true, model: 'echo' }, /--probe: .*Add --local/],
    [{ probe: true, local: true }, /--probe: has no model/],
    [{ input: ['a=b'], local: true }, /--input: goes with a workflow file/],
  ])('refuses the flags %j', async (options, pattern) => {
    await expect(doctor(undefined, options, fakeTerminal())).rejects.toThrow(pattern);
  });
});

describe('the CLI process', () => {
  const withConfig = (text: string, ...args: string[]) =>
    skillwave(['doctor', ...args], { env: { KUBECONFIG: join(scratch({ config: text }), 'config') } });

  it('quotes no line of a broken kubeconfig', async () => {
    const { status, stdout, stderr } = await withConfig(`users:\n- token: ${KEY}\n bad: [`, '--context', 'any');
    expect([status, stdout]).toEqual([
      1,
      expect.stringMatching(/^error +cluster +kubeconfig: can't be read.*\n +Set KUBE/),
    ]);
    expect(stdout + stderr).not.toContain(KEY);
  });

  it('exits on time even if the credential plugin hangs', async () => {
    const { url } = await serve(() => {});
    const exec = { command: 'sleep', args: ['30'], apiVersion: 'client.authentication.k8s.io/v1' };
    const config = {
      clusters: [{ name: 'c', cluster: { server: url, 'insecure-skip-tls-verify': true } }],
      users: [{ name: 'u', user: { exec } }],
      contexts: [{ name: 'x', context: { cluster: 'c', user: 'u' } }],
      'current-context': 'x',
    };
    const { status, stdout } = await withConfig(JSON.stringify(config), '--timeout', '1');
    expect([status, stdout]).toEqual([1, expect.stringContaining('no answer came in 1s')]);
  });
});

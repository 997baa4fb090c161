import { execFile, spawnSync } from 'node:child_process';
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { skillwave } from '../support/cli.ts';
import { caCertificate, connectProxy, credentials, kubeServer, SERVER_NAME } from '../support/kube-server.ts';
import type { SeenRequest } from '../support/kube-server.ts';
import { repository } from '../support/paths.ts';
import { hasPty, onTerminal } from '../support/pty.ts';
import { scratch } from '../support/scratch.ts';
import { manifestText } from '../support/workflow.ts';

type Server = Awaited<ReturnType<typeof kubeServer>>;

const hasKubectl = spawnSync('kubectl', ['version', '--client'], { env: { PATH: process.env.PATH } }).status === 0;
const V1 = 'client.authentication.k8s.io/v1';

/** A kubeconfig with one context. Its user is named "me" in every file. */
const config = (name: string, cluster: object, user: object = { token: name }) =>
  JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    clusters: [{ name, cluster }],
    users: [{ name: 'me', user }],
    contexts: [{ name, context: { cluster: name, user: 'me', namespace: `${name}-space` } }],
  });

const plugin = (token: string, before = '') =>
  `#!/bin/sh\n${before}\necho "{\\"kind\\":\\"ExecCredential\\",\\"apiVersion\\":\\"${V1}\\",\\"status\\":{\\"token\\":\\"${token}\\"}}"\n`;
const exec = (fields: object = {}) => ({
  exec: { apiVersion: V1, command: './login', interactiveMode: 'IfAvailable', ...fields },
});

function home(files: Record<string, string | Buffer>) {
  const folder = scratch(files);
  for (const name of Object.keys(files)) if (name.endsWith('login')) chmodSync(join(folder, name), 0o755);
  return folder;
}

interface Case {
  files: (dev: Server['cluster'], prod: Server['cluster']) => Record<string, string | Buffer>;
  KUBECONFIG?: string;
  flags?: string[];
  server?: 'dev' | 'prod';
  headers?: Record<string, string | undefined>;
  hasCertificate?: boolean;
}

const both: Case['files'] = (dev, prod) => ({ dev: config('dev', dev), prod: config('prod', prod) });
const one = (user: object, more: Record<string, string> = {}): Pick<Case, 'files' | 'KUBECONFIG'> => ({
  files: (dev) => ({ 'conf/dev': config('dev', dev, user), ...more }),
  KUBECONFIG: 'conf/dev',
});
const bearer = (token: string) => ({ authorization: `Bearer ${token}` });

/** It expires in 2100, so no client contacts its issuer. */
const idToken = [{ alg: 'none' }, { exp: 4_102_444_800 }, {}]
  .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
  .join('.');

const asYaml = (dev: Server['cluster']) => stringify(JSON.parse(config('dev', dev)));
const asUtf16 = (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le');

const cases: Record<string, Case> = {
  'the first of two files': { files: both, KUBECONFIG: 'dev:prod' },
  "the first file's user, where two have its name": {
    files: both,
    KUBECONFIG: 'dev:prod',
    flags: ['--context', 'prod'],
    server: 'prod',
  },
  'past files that are missing, empty, null or listed twice': {
    files: (dev, prod) => ({ ...both(dev, prod), empty: '', nulls: 'clusters: null\ncurrent-context: ""\nusers:\n' }),
    KUBECONFIG: 'absent::empty:nulls:dev:dev:prod',
  },
  '--kubeconfig before KUBECONFIG': { files: both, KUBECONFIG: 'prod', flags: ['--kubeconfig', 'dev'] },
  'KUBECONFIG before the home folder': {
    files: (dev, prod) => ({ dev: config('dev', dev), '.kube/config': config('prod', prod) }),
    KUBECONFIG: 'dev',
  },
  'the home folder': { files: (dev) => ({ '.kube/config': config('dev', dev) }) },
  "paths from the file's own folder": {
    files: (dev) => ({
      'conf/dev': config(
        'dev',
        { ...dev, 'certificate-authority-data': undefined, 'certificate-authority': 'ca.pem' },
        { 'client-certificate': 'me.pem', 'client-key': '../me.key' },
      ),
      'conf/ca.pem': caCertificate,
      'conf/me.pem': credentials.certificate,
      'me.key': credentials.key,
    }),
    KUBECONFIG: 'conf/dev',
    headers: { authorization: undefined },
    hasCertificate: true,
  },
  'a file with a byte-order mark and CRLF, whose server has a path': {
    files: (dev) => ({
      dev: `\uFEFF${stringify(JSON.parse(config('dev', { ...dev, server: `${dev.server}/k8s/clusters/c-1/` }))).replaceAll('\n', '\r\n')}`,
    }),
    KUBECONFIG: 'dev',
  },
  'a file in UTF-16LE': { files: (dev) => ({ dev: asUtf16(asYaml(dev)) }), KUBECONFIG: 'dev' },
  'a file in UTF-16BE': { files: (dev) => ({ dev: asUtf16(asYaml(dev)).swap16() }), KUBECONFIG: 'dev' },
  'a file whose lines end in CR': { files: (dev) => ({ dev: asYaml(dev).replaceAll('\n', '\r') }), KUBECONFIG: 'dev' },
  'a context, its cluster and its user from three files': {
    files: (dev) => {
      const { clusters, users, ...context } = JSON.parse(config('dev', dev, { tokenFile: 'token' }));
      const parts = Object.entries({ context, cluster: { clusters }, 'conf/user': { users } });
      return { ...Object.fromEntries(parts.map(([path, part]) => [path, JSON.stringify(part)])), 'conf/token': 'dev' };
    },
    KUBECONFIG: 'cluster:conf/user:context',
  },
  'a plugin as the cloud providers write it, with null fields': {
    ...one(exec({ args: null, env: null, provideClusterInfo: false, installHint: '' }), {
      'conf/login': plugin('dev'),
    }),
  },
  'an id-token of the OIDC provider': {
    ...one({
      'auth-provider': {
        name: 'oidc',
        config: { 'idp-issuer-url': 'https://issuer.invalid', 'client-id': 'k', 'id-token': idToken },
      },
    }),
    headers: bearer(idToken),
  },
  'a tokenFile': { ...one({ tokenFile: 'token' }, { 'conf/token': 'filed\n' }), headers: bearer('filed') },
  'a tokenFile before a token': {
    ...one({ tokenFile: 'token', token: 'old' }, { 'conf/token': 'new' }),
    headers: bearer('new'),
  },
  'a token beside an empty tokenFile': one({ tokenFile: 'token', token: 'dev' }, { 'conf/token': '\n' }),
  'a password': { ...one({ username: 'a', password: 'b' }), headers: { authorization: 'Basic YTpi' } },
  'a plugin, with its arguments and variables': {
    ...one(exec({ args: ['a'], env: [{ name: 'WHO', value: 'b' }] }), { 'conf/login': plugin('$1-$WHO') }),
    headers: bearer('a-b'),
  },
  'a plugin that is told of the cluster': {
    ...one(exec({ provideClusterInfo: true }), {
      'conf/login': plugin('told', `echo "$KUBERNETES_EXEC_INFO" | grep -q '"tls-server-name":"api' || exit 1`),
    }),
    headers: bearer('told'),
  },
  'a token before a plugin': { ...one({ token: 'dev', ...exec() }, { 'conf/login': plugin('unused') }) },
  impersonation: {
    ...one({ token: 'dev', as: 'lee', 'as-uid': '7', 'as-groups': ['a', 'b'], 'as-user-extra': { 'x/y': ['z'] } }),
    headers: {
      'impersonate-user': 'lee',
      'impersonate-uid': '7',
      'impersonate-group': 'a, b',
      'impersonate-extra-x%2fy': 'z',
    },
  },
};

const clients = {
  skillwave: async (flags: string[], cwd: string, env: Record<string, string>) => {
    const { status, stderr } = await skillwave(['list', ...flags], { cwd, env });
    expect(status, stderr).toBe(0);
  },
  kubectl: async (flags: string[], cwd: string, env: Record<string, string>) =>
    await promisify(execFile)('kubectl', ['get', '--raw', '/workflows', ...flags], {
      cwd,
      env: { PATH: process.env.PATH, ...env },
    }),
};

// The same cases run against kubectl where it is on the path, which shows that they expect the right thing.
describe.each(hasKubectl ? (['skillwave', 'kubectl'] as const) : (['skillwave'] as const))('%s', (client) => {
  it.each(Object.entries(cases))(
    'reads %s',
    async (_, { files, KUBECONFIG, flags = [], server = 'dev', ...expected }) => {
      const servers = { dev: await kubeServer(), prod: await kubeServer() };
      const folder = home(files(servers.dev.cluster, servers.prod.cluster));
      await clients[client](flags, folder, { HOME: folder, ...(KUBECONFIG && { KUBECONFIG }) });

      expect(servers[server === 'dev' ? 'prod' : 'dev'].requests).toEqual([]);
      const { headers, path, hasCertificate } = servers[server].requests.at(-1)!;
      for (const [name, value] of Object.entries(expected.headers ?? bearer('dev'))) expect(headers[name]).toBe(value);
      expect(hasCertificate).toBe(expected.hasCertificate ?? false);
      expect(path).toContain(client === 'skillwave' ? `/namespaces/${server}-space/` : '/workflows');
    },
  );

  it.each(['HTTPS_PROXY', 'https_proxy', 'proxy-url'])('goes through the proxy in %s', async (where) => {
    const { cluster, port, requests } = await kubeServer();
    const { url, targets } = await connectProxy(port);
    const proxied = {
      ...cluster,
      server: `https://${SERVER_NAME}:6443`,
      ...(where === 'proxy-url' && { [where]: url }),
    };
    const folder = home({ dev: config('dev', proxied) });
    const env = where === 'proxy-url' ? { NO_PROXY: '*' } : { [where]: url, NO_PROXY: 'other.invalid' };
    await clients[client]([], folder, { HOME: folder, KUBECONFIG: 'dev', ...(env as object) });
    expect([targets[0], requests.at(-1)?.headers.authorization]).toEqual([`${SERVER_NAME}:6443`, 'Bearer dev']);
  });

  it('waits out a 429 for as long as Retry-After says', async () => {
    const times: number[] = [];
    const { cluster } = await kubeServer(
      (_, response) => times.push(Date.now()) === 1 && response.writeHead(429, { 'retry-after': '1' }).end('Too many'),
    );
    const folder = home({ dev: config('dev', cluster) });
    await clients[client]([], folder, { HOME: folder, KUBECONFIG: 'dev' });
    expect(times[1]! - times[0]!).toBeGreaterThanOrEqual(990);
  });
});

const isWrite = ({ method, path }: SeenRequest) => method !== 'GET' && !path.endsWith('reviews');

it.each([
  [['submit', 'run.yaml']],
  [['approve', 'one', 'gate']],
  [['cancel', 'one']],
  [['catalog', 'push', join(repository, 'config')]],
])('writes to the first file of KUBECONFIG, and names its context: %j', async (args) => {
  const [dev, prod] = [await kubeServer(), await kubeServer()];
  const manifest = manifestText({ steps: [{ id: 'a', run: 'true' }] });
  const cwd = home({ ...both(dev.cluster, prod.cluster), 'run.yaml': manifest });
  const { stderr } = await skillwave(args, { cwd, env: { KUBECONFIG: 'dev:prod' } });
  expect(stderr).toContain('Using context "dev", namespace dev-space.\n');
  expect([dev.requests.some(isWrite), prod.requests]).toEqual([true, []]);
});

it('keeps --kubeconfig in the command that it suggests', async () => {
  const cwd = home({ dev: config('dev', (await kubeServer()).cluster) });
  const { stderr } = await skillwave(['cancel', 'one', '--kubeconfig', 'dev'], { cwd });
  expect(stderr).toContain('skillwave retry one -n dev-space --kubeconfig dev');
});

it("shows what a plugin prints, runs it once for all of a command's requests, and keeps it out of a completion", async () => {
  const { cluster } = await kubeServer();
  const login = plugin('t', 'echo "Open the login page" >&2; echo x >> calls');
  const options = { cwd: home({ dev: config('dev', cluster, exec()), login }), env: { KUBECONFIG: 'dev' } };
  expect((await skillwave(['cancel', 'one'], options)).stderr).toContain('Open the login page');
  expect(readFileSync(join(options.cwd, 'calls'), 'utf8')).toBe('x\n');
  expect(await skillwave(['__complete', 'skillwave get '], options)).toMatchObject({
    stdout: 'words\none\tPending\n',
    stderr: '',
  });
});

it.skipIf(!hasPty)('lets a plugin ask at the terminal', async () => {
  const { cluster, requests } = await kubeServer();
  const cwd = home({ dev: config('dev', cluster, exec()), login: plugin('$code', 'printf "Code: " >&2; read code') });
  const env = { PATH: process.env.PATH, HOME: cwd, KUBECONFIG: 'dev' };
  const { reply, ended } = onTerminal([process.execPath, join(repository, 'dist/skillwave.js'), 'list'], { cwd, env });
  await reply(/Code:/, '123456\r');
  expect([(await ended).status, requests[0]?.headers.authorization]).toEqual([0, 'Bearer 123456']);
});

it('completes the contexts of the files that a command would read', async () => {
  const cwd = home({ dev: config('dev', {}), prod: config('prod', {}) });
  const complete = async (line: string) =>
    (await skillwave(['__complete', line], { cwd, env: { HOME: cwd, KUBECONFIG: 'absent:dev:prod' } })).stdout;
  expect(await complete('skillwave list --context ')).toBe('words\ndev\nprod\n');
  expect(await complete('skillwave list --kubeconfig ~/prod --context ')).toBe('words\nprod\n');
});

import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { KubeClient } from '../../kube/client.ts';
import { answer, scriptedApi } from '../../tests/support/api-server.ts';
import { kubeServer } from '../../tests/support/kube-server.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { toIo } from '../../cli/output/terminal.ts';
import { fakeTerminal } from '../../tests/support/terminal.ts';
import { ContextConnection, proxyFromEnvironment } from './connection.ts';
import { chooseContext, type ClusterEntry, type ExecEntry, type UserEntry } from './kubeconfig.ts';

const { signal } = new AbortController();

function apiFor(cluster: ClusterEntry, user: UserEntry) {
  const context = { name: 'dev', server: cluster.server!, cluster, user, namespace: 'default' };
  const api = new KubeClient(new ContextConnection(context, toIo(fakeTerminal({ PATH: process.env.PATH! }))));
  return () => api.call({ path: '/workflows', signal });
}

describe('a credential plugin', () => {
  /** The plugin returns its call count as the token. */
  function counting(before = '', status = '', fields: Partial<ExecEntry> = {}): UserEntry {
    const calls = join(scratch(), 'calls');
    const credential = `{"kind":"ExecCredential","apiVersion":"v1","status":{"token":"'$n'"${status}}}`;
    const script = `echo >> ${calls}; n=$(($(wc -l < ${calls}))); ${before}\necho '${credential}'`;
    return { exec: { apiVersion: 'v1', command: 'sh', args: ['-c', script], ...fields } as ExecEntry };
  }

  it('runs again for the next request after it has failed', async () => {
    const { cluster, requests } = await kubeServer();
    const call = apiFor(cluster, counting('[ $n = 1 ] && exit 7'));
    await expect(call()).rejects.toThrow('the credential plugin "sh" of context "dev" ended with status 7');
    await call();
    expect(requests.map(({ headers }) => headers.authorization)).toEqual(['Bearer 2']);
  });

  it('runs again once its token is rejected, and not before', async () => {
    const { cluster, requests } = await kubeServer((_, response) => requests.length === 3 && answer(response, 401));
    const call = apiFor(cluster, counting());
    await Promise.all([call(), call()]);
    await expect(call()).rejects.toMatchObject({ status: 401 });
    await call();
    expect(requests.map(({ headers }) => headers.authorization?.at(-1))).toEqual(['1', '1', '1', '2']);
  });

  it('runs again once its token has expired', async () => {
    const { cluster, requests } = await kubeServer();
    const call = apiFor(cluster, counting('', ',"expirationTimestamp":"2001-01-01T00:00:00Z"'));
    await call();
    await call();
    expect(requests.at(-1)?.headers.authorization).toBe('Bearer 2');
  });

  it.each<[string, Partial<ExecEntry>, RegExp]>([
    ['', { command: 'no-such-plugin', installHint: 'Get it from IT.' }, /was not found\. Get it from IT\.$/],
    ['', { interactiveMode: 'Always' }, /needs a terminal/],
    ['', { apiVersion: 'v2' }, /answered in v1, and the kubeconfig says v2/],
    ['echo s3cret; exit', {}, /^(?!.*s3cret).*printed no ExecCredential/],
  ])('that gives no credential is named, with the reason: %s %j', async (before, fields, message) => {
    await expect(apiFor((await kubeServer()).cluster, counting(before, '', fields))()).rejects.toThrow(message);
  });
});

it('leaves an expired OIDC token for kubectl to renew, and says so', async () => {
  const { cluster, requests } = await kubeServer();
  const parts = [{ alg: 'none' }, { exp: 1 }, {}].map((part) =>
    Buffer.from(JSON.stringify(part)).toString('base64url'),
  );
  const config = {
    'idp-issuer-url': cluster.server,
    'client-id': 'k',
    'id-token': parts.join('.'),
    'refresh-token': 'once',
  };
  await expect(apiFor(cluster, { 'auth-provider': { name: 'oidc', config } })()).rejects.toThrow(
    'the id-token of context "dev" is missing or has expired. Run "kubectl auth whoami"',
  );
  expect(requests).toEqual([]);
});

it.each([
  ['\n', 'is empty'],
  ['s3cret\nmore\n', 'has several lines'],
  ['“s3cret”', 'has several lines or characters that are not ASCII'],
  [Buffer.from('\uFEFFs3cret\r\n', 'utf16le'), 'or is UTF-16'],
])('names a token file that holds %j, and sends no request', async (content, why) => {
  const { cluster, requests } = await kubeServer();
  const tokenFile = join(scratch({ token: content }), 'token');
  const message = new RegExp(`^(?!.*s3cret).*the token file ${tokenFile} of context "dev" .*${why}`);
  await expect(apiFor(cluster, { tokenFile })()).rejects.toThrow(message);
  expect(requests).toEqual([]);
});

it('names a token that ends in a line break', async () => {
  const call = apiFor((await kubeServer()).cluster, { token: 's3cret\n' });
  await expect(call()).rejects.toThrow('the token of context "dev" has several lines');
});

it('sends no token to a plain HTTP server, such as kubectl proxy', async () => {
  const seen: unknown[] = [];
  const { api } = await scriptedApi((_, response) => {
    seen.push(response.req.headers.authorization);
    answer(response, 200);
  });
  await apiFor({ server: api.server }, { token: 'secret' })();
  expect(seen).toEqual([undefined]);
});

it.each([
  ['GET', 429, '0', 11],
  ['POST', 429, '0', 11],
  ['GET', 504, '0', 11],
  ['POST', 504, '0', 1],
  ['GET', 429, undefined, 1],
] as const)('sends a %s that gets %i with Retry-After %s %i times', async (method, status, seconds, times) => {
  let sent = 0;
  const { api } = await scriptedApi((_, response) => {
    sent++;
    response.writeHead(status, seconds ? { 'retry-after': seconds } : {}).end();
  });
  await expect(api.call({ method, path: '/', signal })).rejects.toMatchObject({ status });
  expect(sent).toBe(times);
});

it.each([
  ['https://api.corp.test', '', true],
  ['https://api.corp.test', '*', false],
  ['https://api.corp.test', 'a.test, CORP.test', false],
  ['https://api.corp.test', 'orp.test', true],
  ['https://api.corp.test', '*.corp.test', false],
  ['https://corp.test', '.corp.test', true],
  ['https://corp.test', 'corp.test:443', false],
  ['https://corp.test:6443', 'corp.test:443', true],
  ['https://192.0.2.7:6443', '192.0.2.0/24', false],
  ['https://192.0.2.7:6443', '192.0.2.7:6443', false],
  ['https://192.0.2.7:6443', '2.7,192.0.3.0/24,192.0.2.0/99', true],
  ['https://[2001:db8::1]', '2001:db8::/32', false],
  ['https://[2001:db8::1]', '[2001:db8::1]:443', false],
  ['https://127.0.0.1:6443', '', false],
  ['https://localhost:6443', '', false],
  ['http://api.corp.test', '', false],
])('chooses for %s with NO_PROXY=%s whether to use HTTPS_PROXY: %s', (server, NO_PROXY, used) => {
  const proxy = proxyFromEnvironment(server, { HTTPS_PROXY: 'proxy.test:3128', NO_PROXY });
  expect(proxy).toBe(used ? 'http://proxy.test:3128' : undefined);
});

describe('the choice of a context', () => {
  const choose = (config: string | Buffer, env = {}) => {
    const folder = scratch({ config, token: 'pod-token', namespace: 'pod-space\n' });
    return chooseContext({}, { KUBECONFIG: join(folder, 'config'), ...env }, folder);
  };
  const pod = { KUBERNETES_SERVICE_HOST: '2001:db8::1', KUBERNETES_SERVICE_PORT: '443' };
  const dev = 'current-context: dev\ncontexts: [{name: dev, context: {cluster: c}}]\n';

  it("falls back on a pod's service account only where the kubeconfig chooses nothing", () => {
    expect(choose('', pod)).toMatchObject({ server: 'https://[2001:db8::1]:443', namespace: 'pod-space' });
    expect(choose(`${dev}clusters: [{name: c, cluster: {server: "https://dev.test"}}]`, pod).name).toBe('dev');
    expect(() => choose('current-context: gone', pod)).toThrow('lacks its current context "gone"');
  });

  it.each([
    ['', 'names no cluster'],
    [dev, 'no valid server for the cluster "c" of context "dev"'],
    ['users: [{name: a}, {name: a}]', 'the name "a" twice'],
    ['users: [{name: a, user: {token: [s3cret]}}]', /^(?!.*s3cret).*config: users\.0\.user\.token: /],
    ['users:\n- token: s3cret\n bad: [', /^(?!.*s3cret).*config: line \d is not valid YAML/],
    ['```yaml\nkind: Config\nusers: []\n```\n', 'line 1 is not valid YAML: a Markdown code fence'],
    ['users:\n\t- name: a\n', 'line 2 is not valid YAML: YAML does not allow tabs'],
    ['kind:\u00a0Config\nusers: []\n', 'line 1 is not valid YAML: this line has a no-break space'],
    [Buffer.from('current-context: caf\xe9\n', 'latin1'), 'it is not UTF-8 text'],
  ])('refuses %j', (config, message) => {
    expect(() => choose(config)).toThrow(message);
  });

  it('refuses a --kubeconfig that does not exist', () => {
    expect(() => chooseContext({ kubeconfig: join(scratch(), 'absent') }, {})).toThrow(/^--kubeconfig: there is no/);
  });
});

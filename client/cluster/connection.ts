import { readFile } from 'node:fs/promises';
import type { OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import { BlockList, isIP } from 'node:net';
import { KubeConfig, type Cluster } from '@kubernetes/client-node';
import { getFirstEnv, type Environment } from '../../core/environment.ts';
import { getErrorCode, getErrorMessage, InputError } from '../../core/parse/diagnostics.ts';
import type { KubeConnection } from '../../kube/client.ts';
import type { Io } from '../io.ts';
import { ExecPlugin } from './exec-plugin.ts';
import type { KubeContext, UserEntry } from './kubeconfig.ts';

/** A context's TLS, proxy and credentials. The library's plugins, token files and impersonation aren't kubectl's. */
export class ContextConnection implements KubeConnection {
  readonly #config = new KubeConfig();
  readonly #context: KubeContext;
  readonly #user: UserEntry;
  readonly #plugin?: ExecPlugin;

  constructor(context: KubeContext, io: Io) {
    const { name, server, cluster } = context;
    const plainHttp = server.startsWith('http:');
    const insecure = cluster['insecure-skip-tls-verify'] === true;
    // Send credentials over plain HTTP only if the kubeconfig sets insecure-skip-tls-verify.
    const user = plainHttp && !insecure ? {} : context.user;
    const provider = user['auth-provider'];
    this.#context = context;
    this.#user = user;
    this.#config.loadFromClusterAndUser(
      {
        name,
        server,
        // Without this the library rejects plain HTTP, which `kubectl proxy` serves.
        skipTLSVerify: insecure || plainHttp,
        tlsServerName: cluster['tls-server-name'],
        caFile: cluster['certificate-authority'],
        caData: cluster['certificate-authority-data'],
        proxyUrl: cluster['proxy-url'] ?? proxyFromEnvironment(server, io.env),
      },
      {
        name,
        certFile: user['client-certificate'],
        certData: user['client-certificate-data'],
        keyFile: user['client-key'],
        keyData: user['client-key-data'],
        token: user.token,
        username: user.username,
        password: user.password ?? '',
        // A refresh token may be single-use, and only kubectl writes the next one back to the kubeconfig.
        authProvider: provider && { ...provider, config: { ...provider.config, 'refresh-token': undefined } },
      },
    );
    const hasOwn = user.token ?? user.tokenFile ?? user.username ?? user['client-key'] ?? user['client-key-data'];
    if (user.exec && hasOwn === undefined) this.#plugin = new ExecPlugin(user.exec, context, io);
  }

  getCurrentCluster(): Cluster | null {
    return this.#config.getCurrentCluster();
  }

  async applyToHTTPSOptions(options: RequestOptions): Promise<void> {
    const { token, clientCertificateData: cert, clientKeyData: key } = (await this.#plugin?.credential()) ?? {};
    if (cert && key) Object.assign(options, { cert, key });
    try {
      await this.#config.applyToHTTPSOptions(options);
      const bearer = token || (await this.#readToken());
      const authorization = bearer ? { Authorization: `Bearer ${bearer}` } : {};
      options.headers = Object.assign({}, options.headers, authorization, impersonationHeaders(this.#context.user));
    } catch (error) {
      if (!['ENOENT', 'EACCES', 'EISDIR'].includes(String(getErrorCode(error)))) throw error;
      const what = `context "${this.#context.name}" names a file that can't be read: ${getErrorMessage(error)}`;
      throw InputError.at('kubeconfig', `${what}. A relative path starts from the kubeconfig's own folder.`);
    }
    if (this.#user['auth-provider']?.name === 'oidc' && !('Authorization' in options.headers)) {
      const what = `the id-token of context "${this.#context.name}" is missing or has expired`;
      const fix = 'Run "kubectl auth whoami" in that context to renew it, and try again.';
      throw InputError.at('kubeconfig', `${what}. ${fix}`);
    }
  }

  /** A plugin may return a token that expires within seconds. */
  credentialsExpireAt(): number | undefined {
    return this.#plugin?.expiresAt;
  }

  forgetCredentials(): void {
    this.#plugin?.forget();
  }

  /** Token files are rotated, so the file is read on each refresh. An inline `token` is the fallback. */
  async #readToken(): Promise<string | undefined> {
    const { tokenFile, token } = this.#user;
    if (tokenFile === undefined) return token && this.#checkToken(token, 'the token');
    const text = await readFile(tokenFile, 'utf8').catch((error: unknown) => (token ? '' : Promise.reject(error)));
    if (token && !text.trim()) return this.#checkToken(token, 'the token');
    return this.#checkToken(text.trim(), `the token file ${tokenFile}`);
  }

  #checkToken(token: string, source: string): string {
    if (/^[ -~]+$/.test(token)) return token;
    const why = token ? 'has several lines or characters that are not ASCII, or is UTF-16' : 'is empty';
    const what = `${source} of context "${this.#context.name}" ${why}`;
    throw InputError.at('kubeconfig', `${what}. Save the token alone, on one line, as UTF-8.`);
  }
}

function impersonationHeaders(user: UserEntry): OutgoingHttpHeaders {
  const extra = Object.entries(user['as-user-extra'] ?? {});
  const headers: [string, string | string[] | undefined][] = [
    ['Impersonate-User', user.as],
    ['Impersonate-Uid', user['as-uid']],
    ['Impersonate-Group', user['as-groups']],
    ...extra.map(([key, values]): [string, string[]] => [`Impersonate-Extra-${encodeURIComponent(key)}`, values]),
  ];
  return Object.fromEntries(headers.filter(([, value]) => value !== undefined));
}

/** Go never uses an environment proxy for these addresses. */
const LOOPBACK = ['127.0.0.0/8', '::1'];

/** Returns the proxy for the server, by the rules of Go's http.ProxyFromEnvironment, which kubectl uses. */
export function proxyFromEnvironment(server: string, env: Environment): string | undefined {
  const { protocol, hostname, port } = new URL(server);
  const secure = protocol === 'https:';
  const variable = secure ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const proxy = getFirstEnv(env, variable, variable.toLowerCase());
  const host = hostname.replaceAll(/[[\]]/g, '');
  const exceptions = [...LOOPBACK, ...(getFirstEnv(env, 'NO_PROXY', 'no_proxy') ?? '').toLowerCase().split(',')];
  const isExcepted = (entry: string): boolean => matchesNoProxy(entry.trim(), host, port || (secure ? '443' : '80'));
  if (proxy === undefined || host === 'localhost' || exceptions.some(isExcepted)) return undefined;
  const url = proxy.includes('://') ? proxy : `http://${proxy}`;
  if (!URL.canParse(url))
    throw InputError.at(variable, 'is not a URL. Give one such as http://proxy.example.com:3128.');
  return url;
}

/** An entry of NO_PROXY is `*`, a CIDR, or an address or a domain with an optional port. */
function matchesNoProxy(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (network !== undefined) return isInSubnet(host, network, Number(bits));
  const [, name = entry, onlyPort = port] = (isIP(entry) ? undefined : /^\[?(.+?)\]?:(\d+)$/.exec(entry)) ?? [];
  if (name === '' || onlyPort !== port) return false;
  if (isIP(name) || isIP(host)) return isInSubnet(host, name, isIP(name) === 4 ? 32 : 128);
  // A leading dot matches subdomains only.
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

function isInSubnet(host: string, network: string, bits: number): boolean {
  const version = isIP(network);
  if (version === 0 || version !== isIP(host) || bits > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const subnet = new BlockList();
  subnet.addSubnet(network, bits, family);
  return subnet.check(host, family);
}

import { BlockList, isIP } from 'node:net';
import { firstSet } from '../../core/environment.ts';
import type { Environment } from '../../core/environment.ts';
import { InputError } from '../../core/input/problem.ts';

/** Go never sends a request for these through a proxy that the environment names. */
const LOOPBACK = ['127.0.0.0/8', '::1'];

/** The proxy for the server, by the rules of Go's http.ProxyFromEnvironment, which kubectl uses. */
export function proxyFromEnvironment(server: string, env: Environment): string | undefined {
  const { protocol, hostname, port } = new URL(server);
  const secure = protocol === 'https:';
  const variable = secure ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const proxy = firstSet(env, variable, variable.toLowerCase());
  const host = hostname.replaceAll(/[[\]]/g, '');
  const exceptions = [...LOOPBACK, ...(firstSet(env, 'NO_PROXY', 'no_proxy') ?? '').toLowerCase().split(',')];
  const isExcepted = (entry: string): boolean => matches(entry.trim(), host, port || (secure ? '443' : '80'));
  if (proxy === undefined || host === 'localhost' || exceptions.some(isExcepted)) return undefined;
  const url = proxy.includes('://') ? proxy : `http://${proxy}`;
  if (!URL.canParse(url))
    throw InputError.at(variable, 'is not a URL. Give one such as http://proxy.example.com:3128.');
  return url;
}

/** An entry of NO_PROXY is `*`, a CIDR, or an address or a domain with an optional port. */
function matches(entry: string, host: string, port: string): boolean {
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

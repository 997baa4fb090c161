import { isIPv6 } from 'node:net';

export type Dialect = 'chat' | 'anthropic' | 'ollama';

const OLLAMA_PORT = 11434;

/**
 * The address to which an API's own path is added, from a base URL as people write it. The query is kept.
 * Undefined where the text is no HTTP address.
 */
export function baseUrlOf(written: string, dialect: Dialect): URL | undefined {
  const text = /^[a-z][\w+.-]*:\/\//i.test(written) ? written : withScheme(written, dialect);
  if (!URL.canParse(text)) return undefined;
  const url = new URL(text);
  if (!['http:', 'https:'].includes(url.protocol)) return undefined;
  // What a server listens on is often pasted as where to find it.
  if (url.hostname === '0.0.0.0') url.hostname = '127.0.0.1';
  if (url.hostname === '[::]') url.hostname = '[::1]';
  url.pathname = basePath(url.pathname.replace(/\/+$/, ''), dialect);
  url.hash = '';
  return url;
}

function withScheme(written: string, dialect: Dialect): string {
  const [authority = '', ...path] = written.split('/');
  const host = isIPv6(authority) ? `[${authority}]` : authority.replace(/^(?=:)/, '127.0.0.1');
  if (host === '') return '';
  const hasPort = /:\d+$/.test(host);
  if (dialect === 'ollama') return [`http://${host}${hasPort ? '' : `:${OLLAMA_PORT}`}`, ...path].join('/');
  // A key goes out in the clear only to what looks like a local server. Ports such as 8443 are TLS by custom.
  const isLocal = /^(localhost|127\.[\d.]+|\[::1\]|[\w-]+)(:\d+)?$/.test(host) || (hasPort && !host.endsWith('443'));
  return [`${isLocal ? 'http' : 'https'}://${host}`, ...path].join('/');
}

function basePath(path: string, dialect: Dialect): string {
  const pasted = dialect === 'anthropic' ? /\/messages$/ : /\/chat\/completions$/;
  if (pasted.test(path)) return path.replace(pasted, '');
  // Anthropic's clients add /v1 to any prefix. OpenAI's add nothing, so a version anywhere in the path is the version.
  const versioned = dialect === 'chat' ? /\/v\d+\w*(\/|$)/ : /\/v1$/;
  if (versioned.test(path)) return path;
  return `${dialect === 'ollama' ? path.replace(/\/api(\/chat|\/generate)?$/, '') : path}/v1`;
}

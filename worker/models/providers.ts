// The model providers, and how an agent's settings and the environment resolve to an endpoint.
//
// To add a provider, add its name to `apiTypes` (core/catalog/agent.ts) and a row to PROVIDERS. For a new wire
// protocol, also add a ModelApiName and a client, such as anthropic.ts. The compiler lists the tables that lack a row.
import type { Agent as Connections } from 'node:http';
import { isIPv6 } from 'node:net';
import { resolveModelName, resolveProvider, type Agent, type AgentType } from '../../core/catalog/agent.ts';
import { sha256Hex } from '../../core/digest.ts';
import { getFirstEnv, type Environment } from '../../core/environment.ts';
import { stripUrlCredentials } from '../../core/run/services.ts';
import { StepFailure } from '../attempt/attempt.ts';

export type ModelApiName = 'chat' | 'responses' | 'anthropic';

/** Where an agent's model is served, and which API it speaks. */
export interface ModelEndpoint {
  /** The agent's id. */
  agent: string;
  provider: string;
  api: ModelApiName;
  model: string;
  /** Has no query or trailing slash, and is safe to show. */
  baseUrl: string;
  /** Appended to every request. It may contain a secret. */
  query: string;
  /** The variable or agent field that sets the URL, for error messages. */
  urlSetting: string;
  key?: string;
  /** The variable that holds the key, or that would hold it. */
  keyVariable?: string;
  /** Replaces the process's default connection pool. */
  connections?: Connections;
}

interface Provider {
  api: ModelApiName;
  /** Replaces `api` at the default URL. Other servers that agents of this type point to rarely have it. */
  apiAtDefaultUrl?: ModelApiName;
  /** Whose conventions a base URL follows. The default is `chat`. */
  urlStyle?: UrlStyle;
  /** The variables that set the URL if the agent has no `baseUrl`, in order of precedence. */
  urlVariables: string[];
  defaultUrl?: string;
  /** The variables that hold the key if the agent has no `apiKeyEnv`, in order of precedence. */
  keyVariables: string[];
  /** When a missing key is an error. By default it never is. */
  needsKey?: 'always' | 'at the default URL';
}

type UrlStyle = 'chat' | 'anthropic' | 'ollama';

type ProviderType = Exclude<AgentType, 'crewai' | 'echo' | 'command'>;

const PROVIDERS: Readonly<Record<ProviderType, Provider>> = {
  openai: {
    api: 'chat',
    apiAtDefaultUrl: 'responses',
    urlVariables: ['OPENAI_BASE_URL', 'OPENAI_API_BASE'],
    defaultUrl: 'https://api.openai.com',
    keyVariables: ['OPENAI_API_KEY'],
    needsKey: 'at the default URL',
  },
  anthropic: {
    api: 'anthropic',
    urlStyle: 'anthropic',
    urlVariables: ['ANTHROPIC_BASE_URL', 'ANTHROPIC_API_URL'],
    defaultUrl: 'https://api.anthropic.com',
    keyVariables: ['ANTHROPIC_API_KEY'],
    needsKey: 'always',
  },
  ollama: { api: 'chat', urlStyle: 'ollama', urlVariables: ['OLLAMA_HOST'], defaultUrl: '127.0.0.1', keyVariables: [] },
  huggingface: {
    api: 'chat',
    urlVariables: ['HUGGINGFACE_API_BASE'],
    defaultUrl: 'https://router.huggingface.co',
    keyVariables: ['HF_TOKEN', 'HUGGINGFACE_API_KEY'],
    needsKey: 'always',
  },
  vllm: { api: 'chat', urlVariables: ['VLLM_BASE_URL'], keyVariables: ['VLLM_API_KEY'] },
  jetstream: { api: 'chat', urlVariables: ['JETSTREAM_BASE_URL'], keyVariables: ['JETSTREAM_API_KEY'] },
};

/** The variables that hold an API key for any provider. */
export const PROVIDER_KEY_VARIABLES: readonly string[] = Object.values(PROVIDERS).flatMap((row) => row.keyVariables);

export const WHERE_TO_SET = "in the shell for a local run, or in the Secret skillwave-env of the Workflow's namespace";

/** Opens no connection. Throws a permanent StepFailure if the agent's URL or key is missing or malformed. */
export function resolveEndpoint(agent: Agent, env: Environment): ModelEndpoint {
  const type = resolveProvider(agent);
  if (type === 'echo' || type === 'command') throw new Error(`An agent of type ${type} has no endpoint.`);
  const provider = PROVIDERS[type];
  const { url, setting, isDefault } = findUrl(agent, provider, env);
  const providerNeedsKey = provider.needsKey === 'always' || (provider.needsKey === 'at the default URL' && isDefault);
  const needsKey = Boolean(agent.apiKeyEnv) || providerNeedsKey;
  return {
    agent: agent.id,
    provider: type,
    api: (isDefault && provider.apiAtDefaultUrl) || provider.api,
    model: resolveModelName(agent),
    baseUrl: url.origin + url.pathname.replace(/\/$/, ''),
    query: url.search,
    urlSetting: setting,
    ...findKey(agent, agent.apiKeyEnv ? [agent.apiKeyEnv] : provider.keyVariables, needsKey, env),
  };
}

function findUrl(agent: Agent, row: Provider, env: Environment): { url: URL; setting: string; isDefault: boolean } {
  const { urlStyle = 'chat', urlVariables, defaultUrl } = row;
  const own = urlStyle === 'ollama' && agent.baseUrl === 'workflow' ? undefined : agent.baseUrl?.trim();
  const given = own || getFirstEnv(env, ...urlVariables);
  const variable = urlVariables.find((name) => getFirstEnv(env, name)) ?? urlVariables[0];
  const setting = own || variable === undefined ? "the agent's baseUrl" : variable;
  const input = given ?? defaultUrl;
  if (input === undefined) {
    const advice = `Give the agent a baseUrl, or set ${setting} ${WHERE_TO_SET}.`;
    throw StepFailure.permanent('MissingBaseUrl', `Agent "${agent.id}" has no server to call. ${advice}`);
  }
  // Errors never quote the value, which could be a key pasted into the wrong variable.
  const url = parseBaseUrl(input, urlStyle);
  const invalid = (why: string): StepFailure =>
    StepFailure.permanent('InvalidBaseUrl', `Agent "${agent.id}" can't use ${setting}: ${why}`);
  if (!url) throw invalid('it is not an HTTP address. Write it like http://localhost:8000/v1.');
  if (url.username || url.password) {
    throw invalid('it holds a user name or a password. Take them out, and name a key with apiKeyEnv.');
  }
  return { url, setting, isDefault: given === undefined };
}

function findKey(agent: Agent, variables: string[], needed: boolean, env: Environment): Partial<ModelEndpoint> {
  const keyVariable = variables.find((name) => Object.hasOwn(env, name) && getFirstEnv(env, name));
  const key = keyVariable && getFirstEnv(env, keyVariable);
  if (!key) {
    if (!needed) return { keyVariable: variables[0] };
    const advice = `Set ${variables.join(' or ')} ${WHERE_TO_SET}.`;
    throw StepFailure.permanent('MissingKey', `Agent "${agent.id}" has no API key. ${advice}`);
  }
  if (/[^ -~]/.test(key)) {
    const why = 'it holds a line break or a character outside ASCII, which no key has';
    throw StepFailure.permanent('InvalidKey', `Agent "${agent.id}" can't use ${keyVariable}: ${why}. Set it again.`);
  }
  return { key, keyVariable };
}

const OLLAMA_PORT = 11434;

/** Returns the URL that the API's path is appended to, with its query, or undefined if it is not an HTTP URL. */
function parseBaseUrl(input: string, style: UrlStyle): URL | undefined {
  const text = /^[a-z][\w+.-]*:\/\//i.test(input) ? input : withScheme(input, style);
  if (!URL.canParse(text)) return undefined;
  const url = new URL(text);
  if (!['http:', 'https:'].includes(url.protocol)) return undefined;
  // Users often paste a server's listen address.
  if (url.hostname === '0.0.0.0') url.hostname = '127.0.0.1';
  if (url.hostname === '[::]') url.hostname = '[::1]';
  url.pathname = basePath(url.pathname.replace(/\/+$/, ''), style);
  url.hash = '';
  return url;
}

function withScheme(input: string, style: UrlStyle): string {
  const [authority = '', ...path] = input.split('/');
  const host = isIPv6(authority) ? `[${authority}]` : authority.replace(/^(?=:)/, '127.0.0.1');
  if (host === '') return '';
  const hasPort = /:\d+$/.test(host);
  if (style === 'ollama') return [`http://${host}${hasPort ? '' : `:${OLLAMA_PORT}`}`, ...path].join('/');
  // Plain HTTP exposes the key, so assume it only for a local-looking server. Ports such as 8443 usually mean TLS.
  const isLocal = /^(localhost|127\.[\d.]+|\[::1\]|[\w-]+)(:\d+)?$/.test(host) || (hasPort && !host.endsWith('443'));
  return [`${isLocal ? 'http' : 'https'}://${host}`, ...path].join('/');
}

function basePath(path: string, style: UrlStyle): string {
  const pasted = style === 'anthropic' ? /\/messages$/ : /\/chat\/completions$/;
  if (pasted.test(path)) return path.replace(pasted, '');
  // Anthropic's clients append /v1 to any prefix. OpenAI's append nothing, so a version anywhere in the path counts.
  const versioned = style === 'chat' ? /\/v\d+\w*(\/|$)/ : /\/v1$/;
  if (versioned.test(path)) return path;
  return `${style === 'ollama' ? path.replace(/\/api(\/chat|\/generate)?$/, '') : path}/v1`;
}

/** Returns a digest of the URL and model name that serve the agent, or undefined if it has no usable server. */
export function digestModelIdentity(agent: Agent, env: Environment): string | undefined {
  if (agent.type === 'echo' || agent.command !== undefined) return undefined;
  try {
    const { baseUrl, query, model } = resolveEndpoint(agent, env);
    return sha256Hex(JSON.stringify([stripUrlCredentials(baseUrl + query), model]));
  } catch (error) {
    if (error instanceof StepFailure) return undefined;
    throw error;
  }
}

import type { Agent as Connections } from 'node:http';
import { modelNameOf, providerOf, type Agent, type AgentType } from '../../core/catalog/agent.ts';
import { firstSet, type Environment } from '../../core/environment.ts';
import { StepFailure } from '../attempt.ts';
import { baseUrlOf, type Dialect } from './base-url.ts';

/** Where an agent's model is, and how to speak to it. */
export interface Endpoint {
  /** The agent's id. */
  agent: string;
  provider: string;
  api: 'chat' | 'responses' | 'anthropic';
  model: string;
  /** With no query and no slash at the end, and fit to be shown. */
  baseUrl: string;
  /** Added to every request. It may hold a secret. */
  query: string;
  /** What sets the address, for messages: a variable or the agent's field. */
  urlSetting: string;
  key?: string;
  /** What holds the key, or would hold it. */
  keyVariable?: string;
  /** In place of the process's own pool. */
  connections?: Connections;
}

interface Provider {
  dialect: Dialect;
  urlVariables: string[];
  defaultUrl?: string;
  keyVariables: string[];
  needsKey: 'always' | 'at the default URL' | 'never';
}

type ProviderType = Exclude<AgentType, 'crewai' | 'echo' | 'command'>;

const providers: Readonly<Record<ProviderType, Provider>> = {
  openai: {
    dialect: 'chat',
    urlVariables: ['OPENAI_BASE_URL', 'OPENAI_API_BASE'],
    defaultUrl: 'https://api.openai.com',
    keyVariables: ['OPENAI_API_KEY'],
    needsKey: 'at the default URL',
  },
  anthropic: {
    dialect: 'anthropic',
    urlVariables: ['ANTHROPIC_BASE_URL', 'ANTHROPIC_API_URL'],
    defaultUrl: 'https://api.anthropic.com',
    keyVariables: ['ANTHROPIC_API_KEY'],
    needsKey: 'always',
  },
  ollama: {
    dialect: 'ollama',
    urlVariables: ['OLLAMA_HOST'],
    defaultUrl: '127.0.0.1',
    keyVariables: [],
    needsKey: 'never',
  },
  huggingface: {
    dialect: 'chat',
    urlVariables: ['HUGGINGFACE_API_BASE'],
    defaultUrl: 'https://router.huggingface.co',
    keyVariables: ['HF_TOKEN', 'HUGGINGFACE_API_KEY'],
    needsKey: 'always',
  },
  vllm: { dialect: 'chat', urlVariables: ['VLLM_BASE_URL'], keyVariables: ['VLLM_API_KEY'], needsKey: 'never' },
  jetstream: {
    dialect: 'chat',
    urlVariables: ['JETSTREAM_BASE_URL'],
    keyVariables: ['JETSTREAM_API_KEY'],
    needsKey: 'never',
  },
};

/** The variables that hold a key for some type of agent. */
export const KEY_VARIABLES: readonly string[] = Object.values(providers).flatMap(({ keyVariables }) => keyVariables);

export const WHERE_TO_SET = "in the shell for a local run, or in the Secret skillwave-env of the Workflow's namespace";

/** Dials nothing. It throws a lasting StepFailure where an address or a key is missing or malformed. */
export function resolveEndpoint(agent: Agent, env: Environment): Endpoint {
  const type = providerOf(agent);
  if (type === 'echo' || type === 'command') throw new Error(`An agent of type ${type} has no endpoint.`);
  const provider = providers[type];
  const { url, setting, isDefault } = findUrl(agent, provider, env);
  const needsKey = provider.needsKey === 'always' || (provider.needsKey === 'at the default URL' && isDefault);
  return {
    agent: agent.id,
    provider: type,
    api: type === 'anthropic' ? 'anthropic' : type === 'openai' && isDefault ? 'responses' : 'chat',
    model: modelNameOf(agent),
    baseUrl: url.origin + url.pathname.replace(/\/$/, ''),
    query: url.search,
    urlSetting: setting,
    ...(agent.apiKeyEnv
      ? findKey(agent, [agent.apiKeyEnv], true, env)
      : findKey(agent, provider.keyVariables, needsKey, env)),
  };
}

function findUrl(
  agent: Agent,
  provider: Provider,
  env: Environment,
): { url: URL; setting: string; isDefault: boolean } {
  const { dialect, urlVariables, defaultUrl } = provider;
  const own = dialect === 'ollama' && agent.baseUrl === 'workflow' ? undefined : agent.baseUrl?.trim();
  const given = own || firstSet(env, ...urlVariables);
  const variable = urlVariables.find((name) => firstSet(env, name)) ?? urlVariables[0];
  const setting = own || variable === undefined ? "the agent's baseUrl" : variable;
  const written = given ?? defaultUrl;
  if (written === undefined) {
    const mend = `Give the agent a baseUrl, or set ${setting} ${WHERE_TO_SET}.`;
    throw StepFailure.lasting('MissingBaseUrl', `Agent "${agent.id}" has no server to call. ${mend}`);
  }
  // The value is not quoted: a key pasted into the wrong variable would show.
  const url = baseUrlOf(written, dialect);
  const invalid = (why: string): StepFailure =>
    StepFailure.lasting('InvalidBaseUrl', `Agent "${agent.id}" can't use ${setting}: ${why}`);
  if (!url) throw invalid('it is not an HTTP address. Write it like http://localhost:8000/v1.');
  if (url.username || url.password) {
    throw invalid('it holds a user name or a password. Take them out, and name a key with apiKeyEnv.');
  }
  return { url, setting, isDefault: given === undefined };
}

function findKey(
  agent: Agent,
  variables: string[],
  needed: boolean,
  env: Environment,
): Pick<Endpoint, 'key' | 'keyVariable'> {
  const keyVariable = variables.find((name) => Object.hasOwn(env, name) && firstSet(env, name));
  const key = keyVariable && firstSet(env, keyVariable);
  if (!key) {
    if (!needed) return { keyVariable: variables[0] };
    const mend = `Set ${variables.join(' or ')} ${WHERE_TO_SET}.`;
    throw StepFailure.lasting('MissingKey', `Agent "${agent.id}" has no API key. ${mend}`);
  }
  if (/[^ -~]/.test(key)) {
    const why = 'it holds a line break or a character outside ASCII, which no key has';
    throw StepFailure.lasting('InvalidKey', `Agent "${agent.id}" can't use ${keyVariable}: ${why}. Set it again.`);
  }
  return { key, keyVariable };
}

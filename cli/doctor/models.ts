import { once } from 'node:events';
import { get as httpGet, type IncomingMessage } from 'node:http';
import { get as httpsGet } from 'node:https';
import { z } from 'zod';
import { resolveModelName, resolveProvider, type Agent } from '../../core/catalog/agent.ts';
import type { Environment } from '../../core/environment.ts';
import { getErrorCode, getErrorMessage } from '../../core/parse/diagnostics.ts';
import { tryParseJson } from '../../core/parse/json.ts';
import { didYouMean } from '../../core/text.ts';
import { MODEL_AGENT } from '../../core/workflow/agents.ts';
import { StepFailure } from '../../worker/attempt/attempt.ts';
import {
  diagnoseModelError,
  ModelRequestError,
  toResponseError,
  type ServerError,
} from '../../worker/models/errors.ts';
import { flattenHeaders, readBodyChunks, readWholeBody } from '../../worker/models/http.ts';
import { resolveEndpoint, type ModelEndpoint } from '../../worker/models/providers.ts';
import { WORKER_SECRET } from '../../worker/redact/known-secrets.ts';
import { errorResult, okResult, skippedResult, warningResult, type CheckOutput, type CheckResult } from './findings.ts';

/** This shell's variables, or placeholders for the worker Secret's keys. `env` is absent if that is unreadable. */
export type WorkerEnvironment = { where: 'shell'; env: Environment } | { where: 'cluster'; env?: Environment };

/** Builds variables with these names. The placeholder value is valid both as a URL and as a key. */
export function buildPlaceholderEnv(names: readonly string[]): Environment {
  return Object.fromEntries(names.map((name) => [name, 'https://placeholder.invalid']));
}

/** Checks what a worker checks before its first request. It contacts no server, and prints no variable's value. */
export function checkModel(authored: Agent, workers: WorkerEnvironment): CheckOutput<ModelEndpoint> {
  // These ids are misleading once --model has replaced the agent's type.
  const agent = [MODEL_AGENT, 'echo'].includes(authored.id) ? { ...authored, id: formatModel(authored) } : authored;
  const name = `Agent "${agent.id}"`;
  if (agent.type === 'echo') return { results: [okResult(`${name} uses no model, and needs no key.`)] };
  if (agent.type === 'command') {
    const message = `${name} is a coding agent, with settings of its own.`;
    return { results: [skippedResult(message, 'Try its command by hand.')] };
  }
  if (!workers.env) {
    const message = `${name} takes its settings from the Secret ${WORKER_SECRET}, which could not be read.`;
    return { results: [skippedResult(message, 'Have someone who may read it run this.')] };
  }
  try {
    const endpoint = resolveEndpoint(agent, workers.env);
    const badAddress = checkAddress(name, endpoint, workers);
    if (badAddress) return { results: [badAddress] };
    const model = agent === authored ? `${formatModel(agent)} at` : 'the server at';
    const message = `${name} calls ${model} ${describeSettings(endpoint, workers.env)}.`;
    return { results: [okResult(message)], value: endpoint };
  } catch (error) {
    if (!(error instanceof StepFailure)) throw error;
    const [message = '', ...fix] = error.message.split(/(?<=\.) (?=[A-Z])/);
    const suggestion = workers.where === 'cluster' ? suggestVariable(error.message, Object.keys(workers.env)) : '';
    return { results: [errorResult(message, fix.join(' ') + suggestion)] };
  }
}

function formatModel(agent: Agent): string {
  return agent.type === 'echo' ? 'echo' : `${resolveProvider(agent)}/${resolveModelName(agent)}`;
}

function describeSettings({ baseUrl, urlSetting, key, keyVariable }: ModelEndpoint, env: Environment): string {
  const address = env[urlSetting]?.trim() ? `the address in ${urlSetting}` : baseUrl;
  return `${address}, with ${key === undefined ? 'no key' : `the key in ${keyVariable}`}`;
}

function checkAddress(name: string, endpoint: ModelEndpoint, { where }: WorkerEnvironment): CheckResult | undefined {
  const { baseUrl, urlSetting, key } = endpoint;
  const { hostname } = new URL(baseUrl);
  // A key parses as a bare host name.
  if (/^(sk-|hf_)[\w-]{16,}$/.test(hostname) || (hostname.length >= 16 && hostname === key?.toLowerCase())) {
    return errorResult(`${name} can't use ${urlSetting}: it seems to hold a key.`, "Put the server's address there.");
  }
  if (where === 'shell' || !/^(localhost|127\.[\d.]+|\[::1\])$/.test(hostname)) return undefined;
  const fix = `Set ${urlSetting} to an address that pods can reach, such as a Service's.`;
  return errorResult(`${name} calls ${baseUrl}, which in a pod is the pod itself.`, fix);
}

/** Secret keys are often misspelled in the style `openai-api-key`. */
function suggestVariable(message: string, names: readonly string[]): string {
  const same = (a: string, b: string): boolean => a.replaceAll(/[-_.]/g, '').toUpperCase() === b.replaceAll('_', '');
  const wanted = message.match(/\b[A-Z]+(?:_[A-Z\d]+)+\b/g) ?? [];
  const suggestion = names.find((name) => wanted.some((each) => same(name, each)));
  return suggestion === undefined ? '' : ` The Secret has "${suggestion}", but the name must match exactly.`;
}

const listSchema = z.object({ data: z.array(z.object({ id: z.string() })).nullable() });

/** Some servers have no model list, and some keys may call a model but not list models. */
const INCONCLUSIVE = new Set([403, 404, 405, 501]);

/** Requests the server's model list, which tests the URL and the key and is not billed. */
export async function probeModelServer(endpoint: ModelEndpoint, signal: AbortSignal): Promise<CheckResult[]> {
  const server = `The server of agent "${endpoint.agent}"`;
  try {
    const ids = await listModels(endpoint, signal);
    const { model } = endpoint;
    if (ids.some((id) => [model, `${model}:latest`, `models/${model}`].includes(id))) {
      return [okResult(`${server} answers, and has ${model}.`)];
    }
    const fix = `Check the name, unless it is an alias.${didYouMean(model, ids)}`;
    return [warningResult(`${server} answers, but does not list ${model}.`, fix)];
  } catch (error) {
    const failure = toServerError(error);
    const { what, advice: fix } = diagnoseModelError(failure, endpoint);
    if (failure.kind !== 'response' || !INCONCLUSIVE.has(failure.status ?? 0))
      return [errorResult(`${server} ${what}.`, fix)];
    return [warningResult(`${server} gave no list of models: it ${what}.`, `If a run fails too: ${fix}`)];
  }
}

/** Redirects are not followed, because the key would be forwarded. */
async function listModels({ api, baseUrl, query, key }: ModelEndpoint, signal: AbortSignal): Promise<string[]> {
  const url = new URL(`${baseUrl}/models${query}`);
  const bearer = key === undefined ? {} : { authorization: `Bearer ${key}` };
  const headers = api === 'anthropic' ? { 'x-api-key': key, 'anthropic-version': '2023-06-01' } : bearer;
  if (api === 'anthropic') url.searchParams.set('limit', '1000');
  const request = (url.protocol === 'https:' ? httpsGet : httpGet)(url, { headers, agent: false });
  signal.addEventListener('abort', () => request.destroy());
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  // From here on, reading the body reports connection errors.
  request.on('error', () => {});
  const body = await readWholeBody(readBodyChunks(response));
  const { statusCode = 0 } = response;
  if (statusCode >= 300) throw new ModelRequestError(toResponseError(statusCode, body, flattenHeaders(response)));
  const list = listSchema.safeParse(tryParseJson(body));
  if (!list.success) throw new ModelRequestError({ kind: 'malformed', message: body });
  return (list.data.data ?? []).map(({ id }) => id);
}

function toServerError(error: unknown): ServerError {
  if (error instanceof ModelRequestError) return error.error;
  const root: unknown = error instanceof AggregateError ? error.errors[0] : error;
  const code = String(getErrorCode(root));
  // Node's message quotes the host name, which may be a key that was put in the wrong variable.
  const message = /^(ENOTFOUND|EAI_)/.test(code) ? 'its name is not known' : getErrorMessage(root);
  return { kind: 'unreachable', code, message };
}

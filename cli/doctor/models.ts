import { modelNameOf, providerOf } from '../../core/catalog/agent.ts';
import type { Agent } from '../../core/catalog/agent.ts';
import type { Environment } from '../../core/environment.ts';
import { MODEL_AGENT } from '../../core/workflow/agents.ts';
import { StepFailure } from '../../worker/attempt.ts';
import { WORKER_SECRET } from '../../worker/mask/known.ts';
import { resolveEndpoint } from '../../worker/models/endpoint.ts';
import type { Endpoint } from '../../worker/models/endpoint.ts';
import { error, ok, skipped } from './finding.ts';
import type { Learnt, Verdict } from './finding.ts';

/** A worker's variables: this shell's, or stand-ins for those of a Secret. There are none where it can't be read. */
export type Workers = { where: 'shell'; env: Environment } | { where: 'cluster'; env?: Environment };

/** Variables with these names, whose one value passes for an address and for a key. */
export function standInsFor(names: readonly string[]): Environment {
  return Object.fromEntries(names.map((name) => [name, 'https://stand-in.invalid']));
}

/** Judges as a worker does before its first request. It contacts nothing, and shows no variable's value. */
export function judgeModel(written: Agent, workers: Workers): Learnt<Endpoint> {
  // These ids would mislead once --model has replaced their type.
  const agent = [MODEL_AGENT, 'echo'].includes(written.id) ? { ...written, id: modelOf(written) } : written;
  const name = `Agent "${agent.id}"`;
  if (agent.type === 'echo') return { verdicts: [ok(`${name} uses no model, and needs no key.`)] };
  if (agent.type === 'command') {
    return { verdicts: [skipped(`${name} is a coding agent, with settings of its own.`, 'Try its command by hand.')] };
  }
  if (!workers.env) {
    const message = `${name} takes its settings from the Secret ${WORKER_SECRET}, which could not be read.`;
    return { verdicts: [skipped(message, 'Have someone who may read it run this.')] };
  }
  try {
    const endpoint = resolveEndpoint(agent, workers.env);
    const fault = addressFault(name, endpoint, workers);
    if (fault) return { verdicts: [fault] };
    const model = agent === written ? `${modelOf(agent)} at` : 'the server at';
    return { verdicts: [ok(`${name} calls ${model} ${settingsOf(endpoint, workers.env)}.`)], learnt: endpoint };
  } catch (fault) {
    if (!(fault instanceof StepFailure)) throw fault;
    const [message = '', ...mend] = fault.message.split(/(?<=\.) (?=[A-Z])/);
    const slip = workers.where === 'cluster' ? misspeltIn(fault.message, Object.keys(workers.env)) : '';
    return { verdicts: [error(message, mend.join(' ') + slip)] };
  }
}

function modelOf(agent: Agent): string {
  return agent.type === 'echo' ? 'echo' : `${providerOf(agent)}/${modelNameOf(agent)}`;
}

function settingsOf({ baseUrl, urlSetting, key, keyVariable }: Endpoint, env: Environment): string {
  const address = env[urlSetting]?.trim() ? `the address in ${urlSetting}` : baseUrl;
  return `${address}, with ${key === undefined ? 'no key' : `the key in ${keyVariable}`}`;
}

function addressFault(name: string, { baseUrl, urlSetting, key }: Endpoint, { where }: Workers): Verdict | undefined {
  const { hostname } = new URL(baseUrl);
  // A bare word passes for the name of a host.
  if (/^(sk-|hf_)[\w-]{16,}$/.test(hostname) || (hostname.length >= 16 && hostname === key?.toLowerCase())) {
    return error(`${name} can't use ${urlSetting}: it seems to hold a key.`, "Put the server's address there.");
  }
  if (where === 'shell' || !/^(localhost|127\.[\d.]+|\[::1\])$/.test(hostname)) return undefined;
  const mend = `Set ${urlSetting} to an address that pods can reach, such as a Service's.`;
  return error(`${name} calls ${baseUrl}, which in a pod is the pod itself.`, mend);
}

/** A Secret's keys are often written as `openai-api-key`. */
function misspeltIn(message: string, names: readonly string[]): string {
  const same = (a: string, b: string): boolean => a.replaceAll(/[-_.]/g, '').toUpperCase() === b.replaceAll('_', '');
  const wanted = message.match(/\b[A-Z]+(?:_[A-Z\d]+)+\b/g) ?? [];
  const slip = names.find((name) => wanted.some((each) => same(name, each)));
  return slip === undefined ? '' : ` The Secret has "${slip}", but the name must match exactly.`;
}

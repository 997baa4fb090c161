import { truncate } from '../../core/input/text.ts';
import { WHERE_TO_SET, type Endpoint } from './endpoint.ts';
import { tellsOfOverflow } from './overflow.ts';
import type { ServerError } from './server-error.ts';

/** What an error means for the step. */
export interface Diagnosis {
  reason: string;
  /** What the server did, to follow the model's name and address. */
  what: string;
  mend: string;
  /** How many requests may end so before the attempt fails. Absent where no second one could end otherwise. */
  tries?: number;
}

type Answered = Extract<ServerError, { kind: 'answered' }>;

const QUOTA = /insufficient_quota|billing_(hard_limit|not_active|error)|credit balance|insufficient (balance|credits)/i;
const BAD_KEY = /invalid_api_key|authentication_error|api[ _]key[ _](not[ _]valid|invalid)/i;
const NO_MODEL =
  /model_not_(found|supported)|(unknown|invalid|no such) model|\bmodel\b[^\n]{0,120}(not found|not exist|not a valid)|not a valid model/i;

export function diagnose(error: ServerError, endpoint: Endpoint): Diagnosis {
  const checkUrl = `Check ${endpoint.urlSetting}`;
  switch (error.kind) {
    case 'answered':
      return diagnoseAnswer(error, endpoint);
    case 'unreachable': {
      const what = `could not be reached${quote(error.said, endpoint)}`;
      if (/CERT|SSL|TLS|SIGNATURE|EPROTO/.test(error.code)) {
        const mend = `${checkUrl}, and whether it is http or https. For a private CA, set NODE_EXTRA_CA_CERTS.`;
        return { reason: 'ModelUnreachable', what, mend };
      }
      const inPod = /\/\/(localhost|127\.|\[::1\])/.test(endpoint.baseUrl)
        ? " In a pod, this address is the pod's own."
        : '';
      return {
        reason: 'ModelUnreachable',
        what,
        mend: `${checkUrl}, and that the server is running.${inPod}`,
        tries: 3,
      };
    }
    case 'nonsense': {
      const what = `sent something that is no model's reply${quote(error.said, endpoint)}`;
      return { reason: 'InvalidReply', what, mend: `${checkUrl}.`, tries: 3 };
    }
    case 'cut': {
      const mend = "See the server's log, and the time-outs of any proxy before it.";
      return { reason: 'StreamCut', what: 'ended its stream before the reply was complete', mend, tries: 4 };
    }
    case 'silent': {
      const mend = "See the server's log and load. For a model that thinks long, raise the step's stallTimeout.";
      return { reason: 'ModelTimeout', what: 'fell silent', mend, tries: 2 };
    }
  }
}

function diagnoseAnswer(answer: Answered, endpoint: Endpoint): Diagnosis {
  const { status, body, headers } = answer;
  const what = `answered ${status ?? 'with an error'}${quote(answer.said, endpoint)}`;
  const agent = `agent "${endpoint.agent}"`;
  const means = (reason: string, mend: string, tries?: number): Diagnosis => ({ reason, what, mend, tries });

  if (status === 402 || QUOTA.test(body)) return means('QuotaExhausted', "Add credit, or raise the account's quota.");
  if (status === 429 || (status === undefined && /rate.?limit/i.test(body))) {
    return means('RateLimited', "Lower the Workflow's parallelism, or raise the account's rate limit.", 8);
  }
  if (status === 401 || BAD_KEY.test(body)) return means('Unauthorized', keyMend(endpoint));
  if (status === 403) return means('Forbidden', `The key may not use this model or server. ${keyMend(endpoint)}`);
  if (status === 413 || tellsOfOverflow(body)) {
    const mend = `Set contextWindow of ${agent}, which caps skill text; shorten the step's input; or choose a larger model.`;
    return means('ContextOverflow', mend);
  }
  const isPassing = status === undefined || status === 408 || status === 409 || (status >= 500 && status !== 501);
  if ((status === 404 && /\bmodel\b/i.test(answer.said)) || (NO_MODEL.test(body) && (!isPassing || !status))) {
    return means('UnknownModel', `Check the model of ${agent} against those that the server has.`);
  }
  if (isPassing) return means('ModelUnavailable', "See the server's log or its provider's status.", 6);
  if (status < 400) {
    const target = quote(headers.location?.replace(/\?.*/, '') ?? '', endpoint);
    return { reason: 'WrongBaseUrl', what: `redirects${target}`, mend: `Give ${endpoint.urlSetting} the new address.` };
  }
  if (status === 404 || status === 405) {
    const path = endpoint.api === 'anthropic' ? '/messages' : '/chat/completions';
    return means('WrongBaseUrl', `Check ${endpoint.urlSetting}. An address that ends in ${path} is used as it is.`);
  }
  return means('RequestRejected', `Check the settings of ${agent}, and that its model supports what the step uses.`);
}

function keyMend({ key, keyVariable, agent }: Endpoint): string {
  if (!keyVariable) return `No key was sent. Name its variable with apiKeyEnv of agent "${agent}".`;
  return `${key ? 'Check' : 'No key was sent. Set'} ${keyVariable} ${WHERE_TO_SET}.`;
}

/** A server's words for a message: one short line with no secret in it. */
function quote(words: string, { key, query }: Endpoint): string {
  const secrets = [key ?? '', ...new URLSearchParams(query).values()].filter(Boolean);
  const forms = secrets.flatMap((secret) => [secret, encodeURIComponent(secret), JSON.stringify(secret).slice(1, -1)]);
  const line = forms.reduce(hide, words).replaceAll(/[\s\p{Cc}]+/gu, ' ');
  return line.trim() === '' ? '' : ` (${truncate(line.trim(), 400)})`;
}

/** A stand-in key such as `x` is hidden only as a word of its own, or nothing would be left to read. */
function hide(text: string, secret: string): string {
  if (/^\w{1,7}$/.test(secret)) return text.replaceAll(new RegExp(`\\b${secret}\\b`, 'g'), '***');
  return text.replaceAll(secret, '***');
}

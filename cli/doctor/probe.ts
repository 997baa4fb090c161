import { once } from 'node:events';
import { get as httpGet } from 'node:http';
import type { IncomingMessage } from 'node:http';
import { get as httpsGet } from 'node:https';
import { z } from 'zod';
import { codeOf, didYouMean, messageOf } from '../../core/input/problem.ts';
import { diagnose } from '../../worker/models/diagnose.ts';
import type { Endpoint } from '../../worker/models/endpoint.ts';
import { headersOf, piecesOf, wholeText } from '../../worker/models/http.ts';
import { parseJson } from '../../worker/models/json.ts';
import { answered, RequestError } from '../../worker/models/server-error.ts';
import type { ServerError } from '../../worker/models/server-error.ts';
import { error, ok, warning } from './finding.ts';
import type { Verdict } from './finding.ts';

const listSchema = z.object({ data: z.array(z.object({ id: z.string() })).nullable() });

/** Some servers list no models, and some keys may call a model and not list them. */
const INCONCLUSIVE = new Set([403, 404, 405, 501]);

/** Asks for the server's list of models, which tries the address and the key and is not billed. */
export async function probe(endpoint: Endpoint, signal: AbortSignal): Promise<Verdict[]> {
  const server = `The server of agent "${endpoint.agent}"`;
  try {
    const ids = await listModels(endpoint, signal);
    const { model } = endpoint;
    if (ids.some((id) => [model, `${model}:latest`, `models/${model}`].includes(id))) {
      return [ok(`${server} answers, and has ${model}.`)];
    }
    const mend = `Check the name, unless it is an alias.${didYouMean(model, ids)}`;
    return [warning(`${server} answers, but does not list ${model}.`, mend)];
  } catch (fault) {
    const failure = failureOf(fault);
    const { what, mend } = diagnose(failure, endpoint);
    if (failure.kind !== 'answered' || !INCONCLUSIVE.has(failure.status ?? 0))
      return [error(`${server} ${what}.`, mend)];
    return [warning(`${server} gave no list of models: it ${what}.`, `If a run fails too: ${mend}`)];
  }
}

/** It follows no redirect, since the key would go along. */
async function listModels({ api, baseUrl, query, key }: Endpoint, signal: AbortSignal): Promise<string[]> {
  const url = new URL(`${baseUrl}/models${query}`);
  const bearer = key === undefined ? {} : { authorization: `Bearer ${key}` };
  const headers = api === 'anthropic' ? { 'x-api-key': key, 'anthropic-version': '2023-06-01' } : bearer;
  if (api === 'anthropic') url.searchParams.set('limit', '1000');
  const request = (url.protocol === 'https:' ? httpsGet : httpGet)(url, { headers, agent: false });
  signal.addEventListener('abort', () => request.destroy());
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  // From here on, the body's reader reports a broken connection.
  request.on('error', () => {});
  const body = await wholeText(piecesOf(response));
  const { statusCode = 0 } = response;
  if (statusCode >= 300) throw new RequestError(answered(statusCode, body, headersOf(response)));
  const list = listSchema.safeParse(parseJson(body));
  if (!list.success) throw new RequestError({ kind: 'nonsense', said: body });
  return (list.data.data ?? []).map(({ id }) => id);
}

function failureOf(fault: unknown): ServerError {
  if (fault instanceof RequestError) return fault.error;
  const root: unknown = fault instanceof AggregateError ? fault.errors[0] : fault;
  const code = String(codeOf(root));
  // Node's words quote the name of the host, which may be a key that was put in the wrong variable.
  return {
    kind: 'unreachable',
    code,
    said: /^(ENOTFOUND|EAI_)/.test(code) ? 'its name is not known' : messageOf(root),
  };
}

import type { SharedV3Warning } from '@ai-sdk/provider';
import type { Agent } from '../../core/catalog/agent.ts';
import { StepFailure, type Attempt } from '../attempt.ts';
import type { Api, Feature, OpenApi } from './api.ts';
import { delayMs, LONGEST_RETRY_AFTER_MS, retryAfterMs, usualPace, type Pace } from './backoff.ts';
import { diagnose, type Diagnosis } from './diagnose.ts';
import type { Endpoint } from './endpoint.ts';
import { ContextOverflow, type Model, type ModelRequest, type Reply } from './model.ts';
import { windowIn } from './overflow.ts';
import { acceptReply } from './reply.ts';
import { callOptions, withSchemaInPrompt } from './request.ts';
import { serverErrorOf, type ServerError } from './server-error.ts';
import { streamOnce } from './stream.ts';

/** Progress goes to the controller, which need not hear of every token. */
const PROGRESS_EVERY_MS = 1000;

const NO_STREAMING =
  /\bstream(ing)?\b.{0,40}(not (yet )?(support|implement)|unsupported)|(not support|unsupported).{0,40}\bstream(ing)?\b/i;

/** A model behind an HTTP API. It calls the AI SDK's clients directly, which neither retry nor print. */
export class RemoteModel implements Model {
  readonly name: string;
  readonly #agent: Agent;
  readonly #endpoint: Endpoint;
  readonly #api: Api;
  readonly #pace: Pace;
  readonly #refused = new Set<Feature>();

  constructor(agent: Agent, endpoint: Endpoint, openApi: OpenApi, pace: Partial<Pace> = {}) {
    this.name = endpoint.model;
    this.#agent = agent;
    this.#endpoint = endpoint;
    this.#api = openApi(endpoint, this.#refused);
    this.#pace = { ...usualPace, ...pace };
  }

  async call(request: ModelRequest, attempt: Attempt): Promise<Reply> {
    const reasons: string[] = [];
    for (;;) {
      try {
        return await this.#ask(request, attempt);
      } catch (thrown) {
        attempt.signal.throwIfAborted();
        if (thrown instanceof StepFailure) throw thrown;
        const error = serverErrorOf(thrown);
        const diagnosis = diagnose(error, this.#endpoint);
        const feature = refusedFeatures(error, diagnosis, request).find((one) => !this.#refused.has(one));
        if (feature) {
          this.#refused.add(feature);
          continue;
        }
        reasons.push(diagnosis.reason);
        await this.#backOff(error, diagnosis, reasons.filter((reason) => reason === diagnosis.reason).length, attempt);
      }
    }
  }

  async #ask(request: ModelRequest, attempt: Attempt): Promise<Reply> {
    const unenforced = request.jsonSchema !== undefined && this.#refused.has('schema');
    const options = this.#api.adapt(callOptions(unenforced ? withSchemaInPrompt(request) : request, this.#agent));
    let toldAt = -Infinity;
    const onData = (): void => {
      if (performance.now() - toldAt < PROGRESS_EVERY_MS) return;
      toldAt = performance.now();
      attempt.progress(`model ${this.name}`);
    };
    onData();
    const listener = { signal: attempt.signal, idleMs: this.#pace.idleMs, onData };
    const streamed = await streamOnce(this.#api.client, options, listener);
    for (const warning of streamed.warnings) attempt.warn(`Model ${this.name}: ${describe(warning)}`);
    if (unenforced) {
      attempt.warn(`The server of model ${this.name} refused a JSON Schema for the reply, so the prompt asked for it.`);
    }
    return acceptReply(streamed, this.#endpoint, attempt);
  }

  /** Waits until the next request is due, or throws where there is to be none. `failed` counts this reason alone. */
  async #backOff(error: ServerError, diagnosis: Diagnosis, failed: number, attempt: Attempt): Promise<void> {
    const { reason, what, mend, tries } = diagnosis;
    const happened = `Model ${this.name} at ${this.#endpoint.baseUrl} ${what}`;
    if (reason === 'ContextOverflow' && error.kind === 'answered') {
      throw new ContextOverflow(`${happened}. ${mend}`, windowIn(error.body));
    }
    if (tries === undefined) throw StepFailure.lasting(reason, `${happened}. ${mend}`);

    const askedMs = error.kind === 'answered' ? retryAfterMs(error.headers, Date.now()) : undefined;
    if (askedMs !== undefined && askedMs > LONGEST_RETRY_AFTER_MS) {
      const wait = `${Math.ceil(askedMs / 60_000)} minutes`;
      throw StepFailure.lasting(reason, `${happened}, and asks for a wait of ${wait}. Retry the run after that.`);
    }
    // A wait that was asked for is kept after the last request too, because the next attempt starts at once.
    if (failed < tries || askedMs !== undefined) {
      const ms = delayMs(failed, askedMs, this.#pace.random());
      attempt.progress(
        `waiting ${(ms / 1000).toFixed(1)}s for model ${this.name}: ${reason}, try ${failed} of ${tries}`,
      );
      await this.#pace.sleep(ms, attempt.signal);
    }
    if (failed >= tries) throw StepFailure.passing(reason, `${happened}, on the last of ${failed} tries. ${mend}`);
    if (error.kind === 'cut' || error.kind === 'silent') {
      attempt.warn(`${happened}, and was asked again. The tokens of the lost reply are not counted.`);
    }
  }
}

/** What the server may have objected to, likeliest first. Few name the schema when it is that. */
function refusedFeatures(error: ServerError, { reason }: Diagnosis, request: ModelRequest): Feature[] {
  if (error.kind !== 'answered' || !['RequestRejected', 'ModelUnavailable'].includes(reason)) return [];
  const rejected = reason === 'RequestRejected';
  const features: Feature[] = [];
  if (rejected && /stream_options|include_usage/.test(error.body)) features.push('stream_options');
  if (rejected && NO_STREAMING.test(error.body)) features.push('stream');
  if (rejected && /max_tokens.*\buse\W+max_completion_tokens/is.test(error.body)) features.push('max_tokens');
  if (request.jsonSchema && (rejected || /response_format|schema|grammar/i.test(error.body))) features.push('schema');
  return features;
}

function describe(warning: SharedV3Warning): string {
  if (warning.type === 'other') return warning.message;
  return warning.details ?? `${warning.feature} is not supported as it was given.`;
}

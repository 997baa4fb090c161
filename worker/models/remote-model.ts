import type { Agent } from '../../core/catalog/agent.ts';
import { systemClock } from '../../core/clock.ts';
import { checkpointInBackground, StepFailure, type Attempt } from '../attempt/attempt.ts';
import { ContextWindowGuard } from './context-window.ts';
import {
  diagnoseModelError,
  findRefusedFeatures,
  findWindowSize,
  isUnbilled,
  ModelRequestError,
  withSchemaInPrompt,
  type ModelDiagnosis,
  type ServerError,
} from './errors.ts';
import { defaultRetryPolicy, MAX_RETRY_AFTER_MS, parseRetryAfterMs, retryDelayMs, type RetryPolicy } from './http.ts';
import {
  ContextOverflow,
  type ApiRequest,
  type Model,
  type ModelApi,
  type ModelApiFactory,
  type ModelReply,
  type ModelRequest,
  type OptionalFeature,
  type StreamedReply,
  type TokenCounts,
} from './model.ts';
import type { ModelEndpoint } from './providers.ts';
import { acceptReply, restoreReasoning } from './reply.ts';
import { UsageMeter } from './usage.ts';

type FailedRequest = ModelDiagnosis & { error: ServerError };

/** A model behind an HTTP API. It handles permits, retries and usage accounting for every provider. */
export class RemoteModel implements Model {
  readonly name: string;
  readonly #agent: Agent;
  readonly #endpoint: ModelEndpoint;
  readonly #api: ModelApi;
  readonly #retryPolicy: RetryPolicy;
  readonly #meter: UsageMeter;
  readonly #window: ContextWindowGuard;
  readonly #refused = new Set<OptionalFeature>();

  constructor(agent: Agent, endpoint: ModelEndpoint, createApi: ModelApiFactory, retries: Partial<RetryPolicy> = {}) {
    this.name = endpoint.model;
    this.#agent = agent;
    this.#endpoint = endpoint;
    this.#api = createApi(endpoint);
    this.#retryPolicy = { ...defaultRetryPolicy, ...retries };
    this.#meter = new UsageMeter(agent, endpoint);
    this.#window = new ContextWindowGuard(endpoint);
  }

  async call(request: ModelRequest, attempt: Attempt): Promise<ModelReply> {
    // With a fallback, time out before the step counts as stalled. Without one, the stall watchdog interrupts the call.
    const timeout = new IdleTimeout(this.#agent.fallback ? attempt.assignment.step.stallTimeoutMs / 2 : Infinity);
    await this.#window.checkRequest(request, attempt.signal);
    const reasons: string[] = [];
    for (;;) {
      const outcome = await this.#tryOnce(request, attempt, timeout);
      if ('parts' in outcome) return outcome;
      const candidates = findRefusedFeatures(outcome.error, outcome.reason, request);
      const feature = candidates.find((one) => !this.#refused.has(one));
      if (feature) {
        this.#refused.add(feature);
        continue;
      }
      reasons.push(outcome.reason);
      await this.#backOff(outcome, reasons.filter((reason) => reason === outcome.reason).length, attempt, timeout);
    }
  }

  /** Makes one request, with its own permit. */
  async #tryOnce(request: ModelRequest, attempt: Attempt, timeout: IdleTimeout): Promise<ModelReply | FailedRequest> {
    const unenforced = request.jsonSchema !== undefined && this.#refused.has('schema');
    const apiRequest: ApiRequest = {
      ...(unenforced ? withSchemaInPrompt(request) : request),
      messages: request.messages.map(restoreReasoning),
      temperature: this.#agent.temperature,
      maxOutputTokens: this.#meter.outputCap(attempt),
      refused: this.#refused,
    };
    const estimate = this.#meter.estimate(apiRequest);
    attempt.signal.throwIfAborted();
    const permit = await attempt.requestPermit(estimate.call);
    if (attempt.signal.aborted) permit.refund();
    attempt.signal.throwIfAborted();

    const recordTiming = this.#startTimer(attempt);
    try {
      const streamed = await this.#stream(apiRequest, attempt, timeout);
      for (const warning of streamed.warnings) attempt.warn(`Model ${this.name}: ${warning}`);
      const warning = `The server of model ${this.name} refused a JSON Schema for the reply, so the prompt asked for it.`;
      if (unenforced) attempt.warn(warning);
      const usage = this.#meter.recordUsage(streamed, estimate, attempt);
      const prompt = await this.#window.checkReply(request, streamed, attempt.signal);
      const cap = streamed.cap ?? apiRequest.maxOutputTokens;
      const context = { agent: this.#agent, usage, cap, window: this.#window.size, prompt };
      const reply = acceptReply(streamed, context, attempt);
      recordTiming();
      return reply;
    } catch (thrown) {
      if (thrown instanceof StepFailure) recordTiming(thrown.failure.reason);
      if (!(thrown instanceof ModelRequestError)) throw thrown;
      const failure = { ...diagnoseModelError(thrown.error, this.#endpoint), error: thrown.error };
      if (isUnbilled(failure.error)) permit.refund();
      recordTiming(failure.reason);
      return failure;
    }
  }

  /** Streams one reply. The request is aborted if the attempt ends, the step stalls or the idle timeout expires. */
  async #stream(apiRequest: ApiRequest, attempt: Attempt, timeout: IdleTimeout): Promise<StreamedReply> {
    const activity = `model ${this.name}`;
    const controller = new AbortController();
    const abort = (): void => controller.abort();
    attempt.signal.addEventListener('abort', abort);
    const removeStallListener = attempt.onStall(abort);
    const idle = timeout.watch(abort);
    const seen: { counts: TokenCounts; hasContent: boolean } = { counts: {}, hasContent: false };
    attempt.setActivity(activity);
    try {
      return await this.#api(apiRequest, {
        signal: controller.signal,
        onContent() {
          seen.hasContent = true;
          idle.reset();
          attempt.progress(activity);
        },
        onCounts: (counts) => void (seen.counts = counts),
      });
    } catch (error) {
      attempt.signal.throwIfAborted();
      const timedOut = controller.signal.aborted;
      abort();
      // A reply that breaks off is still billed. Anthropic starts every stream with an output count of one.
      if (seen.hasContent || (seen.counts.output ?? 0) > 1) {
        checkpointInBackground(attempt, { messages: [] }, this.#meter.price(seen.counts, true));
      }
      throw timedOut ? new ModelRequestError({ kind: 'timeout' }) : error;
    } finally {
      idle.stop();
      removeStallListener();
      attempt.signal.removeEventListener('abort', abort);
    }
  }

  /** Returns the function to call when the request that starts now has ended. */
  #startTimer(attempt: Attempt): (error?: string) => void {
    const [startedAt, start] = [Date.now(), performance.now()];
    const { provider } = this.#endpoint;
    return (error) =>
      attempt.recordCall({ kind: 'model', name: this.name, provider, startedAt, ms: performance.now() - start, error });
  }

  /** Waits for the next try, or throws if there will be none. `failed` counts failures with this reason. */
  async #backOff(failure: FailedRequest, failed: number, attempt: Attempt, timeout: IdleTimeout): Promise<void> {
    const { error, reason, what, advice, tries } = failure;
    const happened = `Model ${this.name} at ${this.#endpoint.baseUrl} ${what}`;
    if (reason === 'ContextOverflow' && error.kind === 'response') {
      throw new ContextOverflow(`${happened}. ${advice}`, findWindowSize(error.body));
    }
    if (tries === undefined) throw StepFailure.permanent(reason, `${happened}. ${advice}`);

    const retryAfterMs = error.kind === 'response' ? parseRetryAfterMs(error.headers, Date.now()) : undefined;
    if (retryAfterMs !== undefined && retryAfterMs > MAX_RETRY_AFTER_MS) {
      const wait = `${Math.ceil(retryAfterMs / 60_000)} minutes`;
      throw StepFailure.permanent(reason, `${happened}, and asks for a wait of ${wait}. Retry the run after that.`);
    }
    // Servers such as llama-server silently close a keep-alive connection after each stream. Retry at once.
    const isStale = error.kind === 'truncated' && error.stale && failed === 1;
    if (isStale && !attempt.assignment.budgeted) return;
    const ms = isStale ? 0 : retryDelayMs(failed, retryAfterMs, this.#retryPolicy.random());
    const isLast = failed >= tries || !timeout.trySpend(ms);
    // Honour Retry-After even after the last try, because the next attempt would otherwise call at once.
    if (!isLast || (retryAfterMs !== undefined && !this.#agent.fallback)) {
      const seconds = (ms / 1000).toFixed(1);
      attempt.setActivity(`waiting ${seconds}s for model ${this.name}: ${reason}, try ${failed} of ${tries}`);
      const wait = this.#retryPolicy.sleep(ms, attempt.signal);
      await (retryAfterMs === undefined ? wait : attempt.withoutStallTimeout(wait));
    }
    if (isLast) {
      const when = failed > 1 ? `, on the last of ${failed} tries` : '';
      throw StepFailure.retryable(reason, `${happened}${when}. ${advice}`);
    }
    if (error.kind === 'truncated' || error.kind === 'timeout') {
      const budget = attempt.assignment.budgeted ? ', and the budget is charged the most that it could cost' : '';
      attempt.warn(`${happened}, and was asked again. The cost of the lost reply is unknown${budget}.`);
    }
  }
}

/** How much longer a model may produce no content, over all tries of one call. Only requests and retry delays count. */
class IdleTimeout {
  readonly #fullMs: number;
  #leftMs: number;

  constructor(ms: number) {
    this.#fullMs = this.#leftMs = ms;
  }

  /** Deducts a retry delay, unless that would leave no time for another request. */
  trySpend(ms: number): boolean {
    if (ms >= this.#leftMs) return false;
    this.#leftMs -= ms;
    return true;
  }

  /** Counts down during a request, until `stop`. `reset` restores the full timeout when content arrives. */
  watch(onTimeout: () => void): { reset(): void; stop(): void } {
    let since = performance.now();
    const left = (): number => this.#leftMs - (performance.now() - since);
    let cancel = (): void => {};
    const check = (): void => {
      if (left() <= 0) onTimeout();
      else cancel = systemClock.after(left(), check);
    };
    if (this.#fullMs < Infinity) cancel = systemClock.after(this.#leftMs, check);
    return {
      reset: () => {
        since = performance.now();
        this.#leftMs = this.#fullMs;
      },
      stop: () => {
        cancel();
        this.#leftMs = left();
      },
    };
  }
}

import type { Agent } from '../../core/catalog/agent.ts';
import { checkpointInPassing, StepFailure, type Attempt } from '../attempt.ts';
import type { Api, Counts, Feature, OpenApi, Question, Streamed } from './api.ts';
import { delayMs, LONGEST_RETRY_AFTER_MS, retryAfterMs, usualPace, type Pace } from './backoff.ts';
import { diagnose, type Diagnosis } from './diagnose.ts';
import type { Endpoint } from './endpoint.ts';
import { restoreReasoning } from './inline-reasoning.ts';
import { Meter } from './meter.ts';
import { ContextOverflow, type Model, type ModelRequest, type Reply } from './model.ts';
import { windowIn } from './overflow.ts';
import { Patience } from './patience.ts';
import { PromptWindow } from './prompt-window.ts';
import { refusedFeatures, withSchemaInPrompt } from './refusals.ts';
import { acceptReply } from './reply.ts';
import { isUnbilled, RequestError, type ServerError } from './server-error.ts';
import { tryOnce } from './try.ts';

/** A request that gave no reply, and what that means. */
interface Miss extends Diagnosis {
  error: ServerError;
}

/** A model behind an HTTP API. */
export class RemoteModel implements Model {
  readonly name: string;
  readonly #agent: Agent;
  readonly #endpoint: Endpoint;
  readonly #api: Api;
  readonly #pace: Pace;
  readonly #meter: Meter;
  readonly #window: PromptWindow;
  readonly #refused = new Set<Feature>();

  constructor(agent: Agent, endpoint: Endpoint, openApi: OpenApi, pace: Partial<Pace> = {}) {
    this.name = endpoint.model;
    this.#agent = agent;
    this.#endpoint = endpoint;
    this.#api = openApi(endpoint);
    this.#pace = { ...usualPace, ...pace };
    this.#meter = new Meter(agent, endpoint);
    this.#window = new PromptWindow(endpoint);
  }

  async call(request: ModelRequest, attempt: Attempt): Promise<Reply> {
    // A model with a fallback gives way before its step would count as stalled. Any other waits for the nudge.
    const patience = new Patience(this.#agent.fallback ? attempt.assignment.step.stallTimeoutMs / 2 : Infinity);
    await this.#window.checkRequest(request, attempt.signal);
    const reasons: string[] = [];
    for (;;) {
      const outcome = await this.#ask(request, attempt, patience);
      if ('parts' in outcome) return outcome;
      const feature = refusedFeatures(outcome.error, outcome, request).find((one) => !this.#refused.has(one));
      if (feature) {
        this.#refused.add(feature);
        continue;
      }
      reasons.push(outcome.reason);
      await this.#backOff(outcome, reasons.filter((reason) => reason === outcome.reason).length, attempt, patience);
    }
  }

  /** One request, under a permit of its own. */
  async #ask(request: ModelRequest, attempt: Attempt, patience: Patience): Promise<Reply | Miss> {
    const unenforced = request.jsonSchema !== undefined && this.#refused.has('schema');
    const question: Question = {
      ...(unenforced ? withSchemaInPrompt(request) : request),
      messages: request.messages.map(restoreReasoning),
      temperature: this.#agent.temperature,
      maxOutputTokens: this.#meter.outputCap(attempt),
      refused: this.#refused,
    };
    const estimate = this.#meter.estimate(question);
    attempt.signal.throwIfAborted();
    const permit = await attempt.permit(estimate.call);
    if (attempt.signal.aborted) permit.unspent();
    attempt.signal.throwIfAborted();

    const timed = this.#timer(attempt);
    try {
      const streamed = await this.#stream(question, attempt, patience);
      for (const warning of streamed.warnings) attempt.warn(`Model ${this.name}: ${warning}`);
      if (unenforced) {
        attempt.warn(
          `The server of model ${this.name} refused a JSON Schema for the reply, so the prompt asked for it.`,
        );
      }
      const usage = this.#meter.usageOf(streamed, estimate, attempt);
      const prompt = await this.#window.checkReply(request, streamed, attempt.signal);
      const cap = streamed.cap ?? question.maxOutputTokens;
      const reply = acceptReply(
        streamed,
        { agent: this.#agent, usage, cap, window: this.#window.size, prompt },
        attempt,
      );
      timed();
      return reply;
    } catch (thrown) {
      if (thrown instanceof StepFailure) timed(thrown.failure.reason);
      if (!(thrown instanceof RequestError)) throw thrown;
      const miss = { ...diagnose(thrown.error, this.#endpoint), error: thrown.error };
      if (isUnbilled(miss.error)) permit.unspent();
      timed(miss.reason);
      return miss;
    }
  }

  /** A reply that breaks off was paid for all the same. It is counted, with an unknown cost. */
  async #stream(question: Question, attempt: Attempt, patience: Patience): Promise<Streamed> {
    const seen: { counts: Counts; hasContent: boolean } = { counts: {}, hasContent: false };
    try {
      return await tryOnce(
        (listener) =>
          this.#api(question, {
            signal: listener.signal,
            onContent() {
              seen.hasContent = true;
              listener.onContent();
            },
            onCounts: (counts) => void (seen.counts = counts),
          }),
        `model ${this.name}`,
        attempt,
        patience,
      );
    } catch (error) {
      // Messages opens every stream with a count of one.
      const wasAnswered = seen.hasContent || (seen.counts.output ?? 0) > 1;
      if (wasAnswered && !attempt.signal.aborted) {
        checkpointInPassing(attempt, { messages: [] }, this.#meter.price(seen.counts, true));
      }
      throw error;
    }
  }

  /** What to call when a request that starts now has ended. */
  #timer(attempt: Attempt): (error?: string) => void {
    const [startedAt, start] = [Date.now(), performance.now()];
    const { provider } = this.#endpoint;
    return (error) =>
      attempt.timed({ kind: 'model', name: this.name, provider, startedAt, ms: performance.now() - start, error });
  }

  /** Waits until the next request is due, or throws where there is to be none. `failed` counts this reason alone. */
  async #backOff(miss: Miss, failed: number, attempt: Attempt, patience: Patience): Promise<void> {
    const { error, reason, what, mend, tries } = miss;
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
    // llama-server, for one, closes a connection after each stream without saying so. That is no fault to wait out.
    const isStale = error.kind === 'cut' && error.stale && failed === 1;
    if (isStale && !attempt.assignment.budgeted) return;
    const ms = isStale ? 0 : delayMs(failed, askedMs, this.#pace.random());
    const isLast = failed >= tries || !patience.affords(ms);
    // A wait that was asked for is kept after the last request too, where the next attempt would ask at once.
    if (!isLast || (askedMs !== undefined && !this.#agent.fallback)) {
      attempt.waiting(
        `waiting ${(ms / 1000).toFixed(1)}s for model ${this.name}: ${reason}, try ${failed} of ${tries}`,
      );
      const wait = this.#pace.sleep(ms, attempt.signal);
      await (askedMs === undefined ? wait : attempt.excuse(wait));
    }
    if (isLast) {
      throw StepFailure.passing(reason, `${happened}${failed > 1 ? `, on the last of ${failed} tries` : ''}. ${mend}`);
    }
    if (error.kind === 'cut' || error.kind === 'silent') {
      const budget = attempt.assignment.budgeted ? ', and the budget is charged the most that it could cost' : '';
      attempt.warn(`${happened}, and was asked again. The cost of the lost reply is unknown${budget}.`);
    }
  }
}

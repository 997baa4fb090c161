import { causeSchema, type Cause } from '../../core/run/report.ts';
import type { Message, Part, Usage } from '../../core/run/transcript.ts';
import { StepFailure, type Attempt } from '../attempt.ts';
import type { Tool } from '../tools/tool.ts';

export interface ModelRequest {
  system: string;
  messages: readonly Message[];
  tools?: readonly Tool[];
  /** Asks for JSON of this shape. Not every server enforces it, so the caller still checks the reply. */
  jsonSchema?: Record<string, unknown>;
}

/** A whole reply, with some text or a call. A call's input is an object, or the text that failed to be one. */
export interface Reply {
  parts: Part[];
  usage: Usage;
  /** The context window in tokens, where the server has told it. */
  window?: number;
}

export interface Model {
  name: string;
  /**
   * Gets its permits and rides out passing errors by itself. The caller reports a reply's usage with a checkpoint before
   * the attempt's next call. It rejects with a StepFailure, a Pause or the signal's reason, and then has reported its own.
   */
  call(request: ModelRequest, attempt: Attempt): Promise<Reply>;
}

/** The request, or the request with its reply, does not fit the model's context window. A shorter one may. */
export class ContextOverflow extends StepFailure {
  /** In tokens, where the server said it. */
  readonly window?: number;

  constructor(message: string, window?: number) {
    super({ reason: 'ContextOverflow', message, retryable: false });
    this.window = window;
  }
}

/** What a reply says, without its reasoning and calls. */
export function textOf(parts: readonly Part[]): string {
  return parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
}

/** Marks a reply that can be used but may be incomplete. The mark is stored with it, so a later attempt knows too. */
export function withConcern(parts: readonly Part[], concern: Cause): Part[] {
  return parts.map((part, at) =>
    at === parts.length - 1 ? { ...part, attached: { ...part.attached, concern } } : part,
  );
}

export function concernIn(parts: readonly Part[] = []): Cause | undefined {
  return causeSchema.safeParse(parts.at(-1)?.attached?.concern).data;
}

import type { Message, Part, Usage } from '../../core/run/transcript.ts';
import { StepFailure, type Attempt } from '../attempt.ts';
import type { Failure } from '../../core/run/assignment.ts';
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
}

export type Caller = Pick<Attempt, 'signal' | 'progress' | 'warn'>;

export interface Model {
  name: string;
  /** Rides out passing errors by itself. It rejects with a StepFailure, or with the signal's reason. */
  call(request: ModelRequest, attempt: Caller): Promise<Reply>;
}

/** A reply that was paid for and can't be used. `perform` reports its usage. */
export class UnusableReply extends StepFailure {
  readonly usage: Usage;

  constructor(failure: Failure, usage: Usage) {
    super(failure);
    this.usage = usage;
  }
}

/** What a reply says, without its reasoning and calls. */
export function textOf(parts: readonly Part[]): string {
  return parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
}

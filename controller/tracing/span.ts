import { sha256Hex } from '../../core/digest.ts';
import type { TimedCall } from '../../core/run/report.ts';
import type { Run, StepState } from '../../core/run/run.ts';
import type { UsageTotal } from '../../core/run/spending.ts';
import type { ModelUsage } from '../../core/run/transcript.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';

export type SpanAttributes = Record<string, string | number | boolean | string[] | undefined>;

type SpanEvent = { name: string; at: number; attributes: SpanAttributes };

/** A library-independent span. Times are in milliseconds since the epoch. */
export interface TraceSpan {
  id: string;
  parent?: string;
  name: string;
  /** True for a request to another service. */
  client?: boolean;
  start: number;
  end: number;
  attributes: SpanAttributes;
  events: SpanEvent[];
  /** The number of events dropped at the limit. */
  droppedEvents: number;
  /** Present if the operation failed. */
  error?: { message?: string };
}

const MAX_EVENTS = 128;

/** The trace id is the run's UID without hyphens, so that a person can find a Workflow's trace. */
export function toTraceId(uid: string): string {
  const plain = uid.replaceAll('-', '');
  return /^[0-9a-f]{32}$/.test(plain) ? plain : sha256Hex(uid).slice(0, 32);
}

/** Deterministic, so that every controller computes the same id. */
export const toSpanId = (...path: (string | number)[]): string => sha256Hex(JSON.stringify(path)).slice(0, 16);

export function startSpan(fields: Omit<TraceSpan, 'end' | 'events' | 'droppedEvents'>): TraceSpan {
  return { ...fields, end: fields.start, events: [], droppedEvents: 0 };
}

export function addSpanEvent(span: TraceSpan, event: SpanEvent): void {
  if (span.events.length < MAX_EVENTS) span.events.push(event);
  else span.droppedEvents++;
}

// Span names and attributes. `gen_ai.*` follows OpenTelemetry's semantic conventions for generative AI, 1.41.

type SpanDescription = Pick<TraceSpan, 'name' | 'attributes' | 'client'>;

export function describeRunSpan({ name }: RunRef, run: Run): SpanDescription {
  const template = run.started?.policy?.template;
  const workflow = { 'gen_ai.operation.name': 'invoke_workflow', 'gen_ai.workflow.name': template ?? name };
  return { name: `invoke_workflow ${template ?? name}`, attributes: { ...workflow, 'skillwave.template': template } };
}

/** A fan's items share its span name, because backends group spans by name. */
export function describeStepSpan({ step, item }: StepState): SpanDescription {
  const attributes = { 'skillwave.step': step.spec.id, 'skillwave.wave': step.wave };
  return { name: `step ${(item?.of.step ?? step).spec.id}`, attributes };
}

export function describeAttemptSpan({ step: { spec, work } }: StepState, attempt: number): SpanDescription {
  const attributes = { 'skillwave.step': spec.id, 'skillwave.attempt': attempt };
  if (spec.agent === undefined) return { name: `run ${work.kind}`, attributes };
  const agent = { 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.agent.name': spec.agent };
  return { name: `invoke_agent ${spec.agent}`, attributes: { ...attributes, ...agent } };
}

export function describeCallSpan({ kind, name, provider }: TimedCall): SpanDescription {
  if (kind === 'tool') {
    const attributes = { 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.name': name };
    return { name: `execute_tool ${name}`, attributes };
  }
  const request = { 'gen_ai.provider.name': provider, 'gen_ai.request.model': name };
  const attributes = { 'gen_ai.operation.name': 'chat', ...request };
  return { name: `chat ${name}`, client: true, attributes };
}

/** The usage of one model call. Counts that the server did not report are omitted. */
export function toUsageAttributes({ inputTokens, outputTokens, usd, unknown }: ModelUsage): SpanAttributes {
  const tokens = { 'gen_ai.usage.input_tokens': inputTokens, 'gen_ai.usage.output_tokens': outputTokens };
  return unknown ? {} : { ...tokens, 'skillwave.cost_usd': usd };
}

/** A step's or a run's totals have their own attribute names, so that summing a trace's calls counts nothing twice. */
export function toTotalAttributes({ inputTokens, outputTokens, usd }: UsageTotal): SpanAttributes {
  const tokens = { 'skillwave.total.input_tokens': inputTokens, 'skillwave.total.output_tokens': outputTokens };
  return { ...tokens, 'skillwave.total.cost_usd': usd ?? undefined };
}

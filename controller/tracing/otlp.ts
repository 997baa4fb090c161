// The only file that loads OpenTelemetry. It is imported only if tracing is enabled.
import { SpanKind, SpanStatusCode, TraceFlags, type HrTime, type SpanContext } from '@opentelemetry/api';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { resourceFromAttributes } from '@opentelemetry/resources';
import type { ReadableSpan } from '@opentelemetry/sdk-trace';
import type { SpanReceiver } from './log-tailer.ts';
import type { SpanAttributes, TraceSpan } from './span.ts';

const instrumentationScope = { name: 'skillwave', schemaUrl: 'https://opentelemetry.io/schemas/1.41.0' };

/** Sends spans over OTLP/HTTP. The resource names no pod, since any replica may send any part of a trace. */
export function createOtlpReceiver(endpoint: string, install: { name: string; namespace: string }): SpanReceiver {
  const url = new URL(endpoint);
  url.pathname = url.pathname.replace(/(\/v1\/traces)?\/*$/, '/v1/traces');
  // The exporter creates its own agent, which ignores NODE_USE_ENV_PROXY.
  const httpAgentOptions = { keepAlive: true, proxyEnv: process.env.NODE_USE_ENV_PROXY ? process.env : undefined };
  const exporter = new OTLPTraceExporter({ url: url.href, httpAgentOptions });
  const resource = resourceFromAttributes({ 'service.name': install.name, 'k8s.namespace.name': install.namespace });
  return (traceId, spans) =>
    new Promise((resolve, reject) => {
      const readable = spans.map((span) => ({ ...toReadableSpan(traceId, span), resource }));
      exporter.export(readable, ({ error }) => (error ? reject(error) : resolve()));
    });
}

function toReadableSpan(traceId: string, span: TraceSpan): Omit<ReadableSpan, 'resource'> {
  const { events } = span;
  const toContext = (spanId: string): SpanContext => ({ traceId, spanId, traceFlags: TraceFlags.SAMPLED });
  return {
    name: span.name,
    kind: span.client ? SpanKind.CLIENT : SpanKind.INTERNAL,
    spanContext: () => toContext(span.id),
    parentSpanContext: span.parent === undefined ? undefined : toContext(span.parent),
    startTime: hrTime(span.start),
    endTime: hrTime(span.end),
    duration: hrTime(span.end - span.start),
    status: span.error ? { code: SpanStatusCode.ERROR, ...span.error } : { code: SpanStatusCode.UNSET },
    attributes: defined(span.attributes),
    events: events.map(({ name, at, attributes }) => ({ name, time: hrTime(at), attributes: defined(attributes) })),
    links: [],
    ended: true,
    instrumentationScope,
    droppedAttributesCount: 0,
    droppedEventsCount: span.droppedEvents,
    droppedLinksCount: 0,
  };
}

const hrTime = (ms: number): HrTime => [Math.floor(ms / 1000), Math.floor((ms % 1000) * 1e6)];

function defined(attributes: SpanAttributes): SpanAttributes {
  return Object.fromEntries(Object.entries(attributes).filter(([, value]) => value !== undefined));
}

import { truncate } from '../../core/input/text.ts';
import { packedAtMost } from '../../core/run/blob.ts';
import type { PlannedCall } from '../../core/run/policy.ts';
import type { Cause, TimedCall } from '../../core/run/report.ts';
import type { Usage } from '../../core/run/transcript.ts';
import type * as wire from '../../proto/generated/skillwave/v1/worker.ts';
import { MAX_REPORT_BYTES } from '../../proto/transport.ts';
import type { Line } from '../driver/peer.ts';
import type { Brief } from '../driver/brief.ts';
import type { Report, SentText } from '../engine/decision.ts';

const NAME_CHARS = 200;
const MESSAGE_CHARS = 2000;
const QUESTION_CHARS = 8000;
const PRINTED_CHARS = 32_000;
const SERVICES = 100;
const WARNINGS = 50;
const CALLS = 200;

type Content = Report<SentText>['content'];

/** Passes on a message that follows the Hello. */
export function pass(message: wire.WorkerMessage['message'], line: Line): void {
  switch (message?.$case) {
    case 'report': {
      const report = toReport(message.value);
      return report && line.report(report);
    }
    case 'progress':
      return line.progress(message.value.step, message.value.activity);
    case 'blobRequest':
      return line.blobRequested(message.value.name);
    case 'blobChunk':
      return line.chunk(message.value);
    default:
  }
}

/**
 * A report as the engine takes it, with the texts that reach a record capped, and only numbers that JSON holds.
 * Nothing for a body that is not known.
 */
export function toReport({
  step,
  attempt,
  sequence,
  warnings,
  calls,
  body,
  blobs,
}: wire.Report): Report<SentText> | undefined {
  const kept = warnings.slice(0, WARNINGS).map((warning) => truncate(warning, MESSAGE_CHARS));
  if (warnings.length > WARNINGS) kept.push(`${warnings.length - WARNINGS} more warnings were left out.`);
  const timed = calls.length > 0 ? calls.slice(0, CALLS).map(timedCallOf) : undefined;
  return body && { step, attempt, sequence, warnings: kept, calls: timed, content: contentOf(body, blobs) };
}

export function toAssignment({ assignment, blobs }: Brief): wire.Assignment {
  const named = blobs.map(({ path, body }) => ({ path, name: body.blob, bytes: body.bytes }));
  return { json: JSON.stringify(assignment), blobs: named };
}

/** No more is fetched or inflated than a report may hold, whatever the worker claims. */
function blobOf(blob: wire.SentBlob | undefined): SentText | undefined {
  const bytes = Math.min(blob?.bytes ?? 0, MAX_REPORT_BYTES);
  return blob && { name: name(blob.name), bytes, packedBytes: Math.min(blob.packedBytes, packedAtMost(bytes)) };
}

function contentOf(body: NonNullable<wire.Report['body']>, blobs: wire.Report['blobs']): Content {
  switch (body.$case) {
    case 'checkpoint': {
      const { json, usage, context, changedFiles, skills, repairs } = body.value;
      const seen = {
        ...(context !== undefined && { context: amount(context) }),
        ...(changedFiles !== undefined && { changedFiles }),
        ...(skills && { skills }),
        ...(repairs !== undefined && { repairs }),
      };
      const vitals = Object.keys(seen).length > 0 ? seen : undefined;
      return { kind: 'checkpoint', text: blobOf(blobs.json) ?? json, usage: usage && usageOf(usage), vitals };
    }
    case 'result': {
      const { output, changes, snapshot, masked, skills, concern } = body.value;
      const named = Object.entries(body.value.services).slice(0, SERVICES);
      const services =
        named.length > 0 ? Object.fromEntries(named.map(([key, value]) => [name(key), name(value)])) : undefined;
      const details = { masked, services, skills, concern: concern && causeOf(concern) };
      return {
        kind: 'result',
        text: blobOf(blobs.output) ?? output,
        changes: blobOf(blobs.changes) ?? changes,
        snapshot: blobOf(blobs.snapshot) ?? snapshot,
        ...details,
      };
    }
    case 'failure': {
      const { retryable, output } = body.value;
      const printed = output ? { output: truncate(output, PRINTED_CHARS) } : undefined;
      return { kind: 'failure', failure: { ...causeOf(body.value), retryable, ...printed } };
    }
    case 'pause':
      return { kind: 'pause', question: body.value.question && truncate(body.value.question, QUESTION_CHARS) };
    case 'reservation':
      return { kind: 'reservation', call: plannedCallOf(body.value) };
    case 'note':
      return { kind: 'note', news: newsOf(body.value) };
  }
}

const amount = (value: number): number => (Number.isFinite(value) && value > 0 ? value : 0);
const optional = (value: number | undefined): number | undefined => (value === undefined ? value : amount(value));
const name = (text: string): string => truncate(text, NAME_CHARS);

function causeOf({ reason, message }: wire.Cause): Cause {
  return { reason: truncate(reason, 64), message: truncate(message, MESSAGE_CHARS) };
}

function usageOf(usage: wire.Usage): Usage {
  return { ...usage, model: name(usage.model), usd: optional(usage.usd) };
}

function plannedCallOf({ tokens, usd, limit }: wire.Reservation): PlannedCall {
  return {
    tokens: amount(tokens),
    usd: optional(usd),
    limit: limit && {
      key: name(limit.key),
      requestsPerMinute: optional(limit.requestsPerMinute),
      tokensPerMinute: optional(limit.tokensPerMinute),
    },
  };
}

function timedCallOf(call: wire.TimedCall): TimedCall {
  return {
    kind: call.kind === 'model' ? 'model' : 'tool',
    name: name(call.name),
    startedAt: Math.round(amount(call.startedAt)),
    ms: Math.round(amount(call.ms)),
    provider: call.provider && name(call.provider),
    error: call.error && name(call.error),
  };
}

function newsOf({ news }: wire.Note): Extract<Content, { kind: 'note' }>['news'] {
  switch (news?.$case) {
    case 'activity':
      return { activity: name(news.value) };
    case 'stalled':
      return { trouble: { health: 'Stalled', ...causeOf(news.value) } };
    case 'concern':
      return { trouble: { health: 'Concern', ...causeOf(news.value) } };
    case 'healthy':
      return { trouble: null };
    case 'unspent':
      return { settled: 'unspent' };
    case undefined:
      return {};
  }
}

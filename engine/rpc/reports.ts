import { toReason } from '../../core/api/reasons.ts';
import { maxPackedBytes } from '../../core/run/payload.ts';
import type { Cause, PlannedCall, TimedCall } from '../../core/run/report.ts';
import type { ModelUsage } from '../../core/run/transcript.ts';
import { truncate } from '../../core/text.ts';
import type * as wire from '../../proto/generated/skillwave/v1/worker.ts';
import { MAX_REPORT_BYTES } from '../../proto/transport.ts';
import type { SentText, WorkerReport } from '../decide/reports.ts';
import type { ReportHandler } from '../driver/report-handler.ts';

const MAX_NAME_CHARS = 200;
const MAX_MESSAGE_CHARS = 2000;
const MAX_QUESTION_CHARS = 8000;
const MAX_PRINTED_CHARS = 32_000;
const MAX_SERVICES = 100;
const MAX_WARNINGS = 50;
const MAX_CALLS = 200;

type Content = WorkerReport<SentText>['content'];

/** Routes a message that follows the Hello to the stream's handler. */
export function dispatchMessage(message: wire.WorkerMessage['message'], handler: ReportHandler): void {
  switch (message?.$case) {
    case 'report':
      return dispatchReport(message.value, handler);
    case 'reportBatch':
      return message.value.reports.forEach((report) => dispatchReport(report, handler));
    case 'progress':
      return handler.progress(message.value.step, message.value.activity);
    case 'blobRequest':
      return handler.blobRequested(message.value.name);
    case 'blobChunk':
      return handler.chunk(message.value);
    default:
  }
}

/** Truncates text that goes into a record, zeroes numbers that JSON can't hold, and ignores an unknown body. */
function dispatchReport({ step, attempt, sequence, body, ...report }: wire.Report, handler: ReportHandler): void {
  if (!body) return;
  const warnings = report.warnings.slice(0, MAX_WARNINGS).map((warning) => truncate(warning, MAX_MESSAGE_CHARS));
  const omitted = report.warnings.length - MAX_WARNINGS;
  if (omitted > 0) warnings.push(`${omitted} more warnings were left out.`);
  const calls = report.calls.length > 0 ? report.calls.slice(0, MAX_CALLS).map(toTimedCall) : undefined;
  handler.report({ step, attempt, sequence, warnings, calls, content: toContent(body) });
}

/** Caps the claimed sizes, so that the controller never fetches or decompresses more than a report may hold. */
function toSentText(blob: wire.SentBlob | undefined): SentText | undefined {
  const bytes = Math.min(blob?.bytes ?? 0, MAX_REPORT_BYTES);
  return blob && { name: toName(blob.name), bytes, packedBytes: Math.min(blob.packedBytes, maxPackedBytes(bytes)) };
}

function toContent(body: NonNullable<wire.Report['body']>): Content {
  switch (body.$case) {
    case 'checkpoint': {
      const { json, jsonBlob, usage, context, changedFiles, skills, repairs } = body.value;
      const stats = {
        ...(context !== undefined && { context: toAmount(context) }),
        ...(changedFiles !== undefined && { changedFiles }),
        ...(skills && { skills }),
        ...(repairs !== undefined && { repairs }),
      };
      return {
        kind: 'checkpoint',
        text: toSentText(jsonBlob) ?? json,
        usage: usage && toUsage(usage),
        stats: Object.keys(stats).length > 0 ? stats : undefined,
      };
    }
    case 'result': {
      const { output, outputBlob, changes, changesBlob, snapshot, snapshotBlob, masked, skills, concern } = body.value;
      const servers = Object.entries(body.value.services).slice(0, MAX_SERVICES);
      return {
        kind: 'result',
        text: toSentText(outputBlob) ?? output,
        changes: toSentText(changesBlob) ?? changes,
        snapshot: toSentText(snapshotBlob) ?? snapshot,
        masked,
        services: servers.length > 0 ? Object.fromEntries(servers.map((pair) => pair.map(toName))) : undefined,
        skills,
        concern: concern && toCause(concern),
      };
    }
    case 'failure': {
      const { retryable, output } = body.value;
      const printed = output ? { output: truncate(output, MAX_PRINTED_CHARS) } : undefined;
      return { kind: 'failure', failure: { ...toCause(body.value), retryable, ...printed } };
    }
    case 'pause':
      return { kind: 'pause', question: body.value.question && truncate(body.value.question, MAX_QUESTION_CHARS) };
    case 'reservation':
      return { kind: 'reservation', call: toPlannedCall(body.value) };
    case 'note':
      return { kind: 'note', update: toUpdate(body.value) };
  }
}

const toAmount = (value: number): number => (Number.isFinite(value) && value > 0 ? value : 0);
const toOptionalAmount = (value?: number): number | undefined => (value === undefined ? value : toAmount(value));
const toName = (text: string): string => truncate(text, MAX_NAME_CHARS);

function toCause({ reason, message }: wire.Cause): Cause {
  return { reason: toReason(truncate(reason, 64)), message: truncate(message, MAX_MESSAGE_CHARS) };
}

function toUsage(usage: wire.Usage): ModelUsage {
  return { ...usage, model: toName(usage.model), usd: toOptionalAmount(usage.usd) };
}

function toPlannedCall({ tokens, usd, limit }: wire.Reservation): PlannedCall {
  return {
    tokens: toAmount(tokens),
    usd: toOptionalAmount(usd),
    limit: limit && {
      key: toName(limit.key),
      requestsPerMinute: toOptionalAmount(limit.requestsPerMinute),
      tokensPerMinute: toOptionalAmount(limit.tokensPerMinute),
    },
  };
}

function toTimedCall(call: wire.TimedCall): TimedCall {
  return {
    kind: call.kind === 'model' ? 'model' : 'tool',
    name: toName(call.name),
    startedAt: Math.round(toAmount(call.startedAt)),
    ms: Math.round(toAmount(call.ms)),
    provider: call.provider && toName(call.provider),
    error: call.error && toName(call.error),
  };
}

function toUpdate({ update }: wire.Note): Extract<Content, { kind: 'note' }>['update'] {
  switch (update?.$case) {
    case 'activity':
      return { activity: toName(update.value) };
    case 'stalled':
      return { problem: { health: 'Stalled', ...toCause(update.value) } };
    case 'concern':
      return { problem: { health: 'Concern', ...toCause(update.value) } };
    case 'healthy':
      return { problem: null };
    case 'unspent':
      return { settled: 'unspent' };
    case undefined:
      return {};
  }
}

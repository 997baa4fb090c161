import { expect, it } from 'vitest';
import type { Commit, RunEvent } from '../../core/run/events.ts';
import { getPayloadStart } from '../../core/run/payload.ts';
import { outline } from '../../tests/monitoring/otlp-receiver.ts';
import { toCommits, finished, log, expectedOutline, ref } from '../../tests/monitoring/traced-log.ts';
import { failed, launched, started, step, succeeded } from '../../tests/support/run.ts';
import { RunTrace } from './trace.ts';

function collectSpans(commits: Commit[], content = false) {
  const trace = new RunTrace(ref, content);
  const buildCheckpoint = (entry: RunEvent) =>
    content && entry.kind === 'Checkpointed' ? JSON.parse(getPayloadStart(entry.payload)) : undefined;
  return commits.flatMap(({ at, events: entries }) =>
    entries.flatMap((entry) => trace.add(entry, at, buildCheckpoint(entry))),
  );
}

it("nests a run's steps, attempts and calls, with the attributes of the GenAI conventions", () => {
  const spans = collectSpans(log);
  expect(outline(spans)).toEqual(expectedOutline);
  const [refused, answered, tool] = spans;
  expect(refused).toMatchObject({ error: {}, attributes: { 'error.type': 'RateLimited' } });
  expect(refused!.attributes).not.toHaveProperty(['gen_ai.usage.input_tokens']);
  expect(answered).toMatchObject({ client: true, start: 15, end: 16.5 });
  expect(answered!.attributes).toMatchObject({
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': 'openai',
    'gen_ai.request.model': 'small',
    'gen_ai.usage.input_tokens': 100,
    'gen_ai.usage.output_tokens': 10,
  });
  expect(tool!.attributes).toMatchObject({ 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.name': 'read' });
  expect(spans.filter(({ error }) => error).map(({ name }) => name)).toEqual(['chat small', 'invoke_agent echo']);
  expect(spans.at(-1)).toMatchObject({
    start: 0,
    end: 70,
    events: [{ name: 'TookOver', at: 60 }],
    attributes: { 'skillwave.outcome': 'Succeeded', 'skillwave.total.cost_usd': 0.5 },
  });
});

it('holds no text of a prompt, a reply, a tool or a failure', () => {
  expect(JSON.stringify(collectSpans(log))).not.toContain('PRIVATE');
});

it('with content on, gives each call the messages that are new since the previous call', () => {
  const spans = collectSpans(log, true);
  const [, first, tool, second] = spans.map(({ attributes }) => attributes);
  const parsed = (attributes: typeof first, name: string) => JSON.parse(String(attributes![`gen_ai.${name}`]));
  expect(parsed(first, 'system_instructions')).toEqual([{ type: 'text', content: 'PRIVATE role' }]);
  expect(parsed(first, 'input.messages')).toEqual([
    { role: 'user', parts: [{ type: 'text', content: 'PRIVATE task' }] },
  ]);
  expect(parsed(tool, 'tool.call.arguments')).toEqual({ path: 'PRIVATE' });
  expect(tool!['gen_ai.tool.call.result']).toBe('PRIVATE file');
  expect(parsed(second, 'input.messages')).toEqual([
    { role: 'tool', parts: [{ type: 'tool_call_response', id: 'c1', response: 'PRIVATE file' }] },
  ]);
  expect(parsed(second, 'output.messages')).toEqual([
    { role: 'assistant', parts: [{ type: 'text', content: 'PRIVATE verdict' }], finish_reason: 'stop' },
  ]);
  expect(spans.map(({ error }) => error?.message)).toContain('PRIVATE quote');
});

it('puts a retry after the end in the same trace, and uses no id twice', () => {
  const spans = collectSpans(
    toCommits(
      [started([step('a')]), launched('a', 1)],
      [failed('a'), finished('Failed')],
      [{ kind: 'CommandReceived', id: 'late', action: 'Cancel', refusal: 'it has ended' }],
      [{ kind: 'CommandReceived', id: 'again', action: 'Retry' }, launched('a', 2, 2)],
      [succeeded('a'), finished('Succeeded')],
    ),
  );
  const attempt = ['  step a', '    invoke_agent echo'];
  expect(outline(spans)).toEqual(['invoke_workflow review-1', ...attempt, '  retry', ...attempt.map((s) => `  ${s}`)]);
  expect(new Set(spans.map(({ id }) => id)).size).toBe(6);
});

it("nests a fan's items, and ends what is open when the run is cancelled", () => {
  const waits: RunEvent = {
    kind: 'StepSuspended',
    step: 'ok',
    attempt: 0,
    reason: 'AwaitingApproval',
    message: '',
    warnings: [],
  };
  const spans = collectSpans(
    toCommits(
      [started([step('fan'), step('ok')]), { kind: 'FannedOut', step: 'fan', items: ['1', '2'] }, launched('fan:0', 1)],
      [waits],
      [finished('Cancelled')],
    ),
  );
  expect(outline(spans).slice(1)).toEqual(['  step fan', '    step fan', '      invoke_agent echo', '  step ok']);
  expect(spans.map(({ end, attributes }) => `${end} ${String(attributes['skillwave.outcome'])}`)).toEqual(
    Array(5).fill('20 Cancelled'),
  );
});

it('gives a run that was refused a span', () => {
  expect(collectSpans(toCommits([finished('Failed')]))).toMatchObject([
    { name: 'invoke_workflow review-1', error: {} },
  ]);
});

import { describe, expect, it } from 'vitest';
import { isHandOff } from '../../tests/support/context-window.ts';
import { chatChunk } from '../../tests/support/model-events.ts';
import { catchFailure } from '../../tests/support/model.ts';
import { calling, getToolResults, stepInPod } from '../../tests/support/step.ts';
import { executeStep } from '../steps/execute.ts';

const withoutReason = (content: string) => ({ events: [chatChunk({ content }), '[DONE]'] });

it('keeps leading reasoning in the transcript but not in the output', async () => {
  const attempt = (await stepInPod({ replies: ['<think>I could say SHIP</think> HOLD'] })).attemptOf();
  expect((await executeStep(attempt)).output).toBe('HOLD');
  expect(attempt.checkpoints.at(-1)!.messages).toMatchObject([
    { parts: [{ type: 'reasoning', text: 'I could say SHIP' }, { text: 'HOLD' }] },
  ]);
});

it.each([
  ['no finish_reason', withoutReason('Half')],
  ['exactly the cap', { text: 'Half', usage: { input: 10, output: 50 } }],
])('reports a Concern for an answer that ends with %s, even after a crash', async (_, reply) => {
  const { attemptOf, after, requests } = await stepInPod({ replies: [reply], writer: { maxOutputTokens: 50 } });
  const first = attemptOf();
  const result = { output: 'Half', concern: { reason: 'ReplyMayBeCut' } };
  expect(await executeStep(first)).toMatchObject(result);
  expect(await executeStep(after(first))).toMatchObject(result);
  expect(requests).toHaveLength(1);
});

it('never sends the text of a refusal back to the model', async () => {
  const { attemptOf, after, requests } = await stepInPod({
    replies: [{ text: 'I decline.', finish: 'filter' }, 'Done.'],
  });
  const first = attemptOf();
  const failure = await catchFailure(executeStep(first));
  expect(JSON.stringify(first.checkpoints)).toContain('I decline.');
  expect((await executeStep(after(first, failure))).output).toBe('Done.');
  expect(requests[1]!.text).not.toContain('I decline.');
});

describe('a tool call written as text', () => {
  const call = '{"name": "read", "arguments": {"path": "a"}}';
  const markup = `Let me look.\n<tool_call>\n${call}\n</tool_call>`;

  it.each([
    markup,
    call,
    `I will read it:\n\`\`\`json\n${call}\n\`\`\``,
    `{"tool_calls": [{"function": ${call}}]}`,
    '<function=read><parameter=path>a</parameter></function>',
    '[TOOL_CALLS]read{"path": "a"}',
    '[read(path="a")]',
  ])('is not accepted as an answer, and the model is asked again: %j', async (text) => {
    const { attemptOf, requests } = await stepInPod({ tools: ['read'], replies: [text, 'Done.'] });
    expect((await executeStep(attemptOf())).output).toBe('Done.');
    expect(requests[1]!.text).toContain('nothing was run');
  });

  it.each([
    `Qwen writes:\n\`\`\`\n${markup}\n\`\`\`\nThat is all.`,
    'Parse `<tool_call>{…}` first.',
    '{"name": "deploy", "arguments": {}}',
  ])('is not detected in %j', async (text) => {
    const { output, concern } = await executeStep((await stepInPod({ tools: ['read'], replies: [text] })).attemptOf());
    expect([output, concern]).toEqual([text, undefined]);
  });

  it('fails the step if the model keeps doing it, and a retry calls the model again', async () => {
    const { attemptOf, after } = await stepInPod({ tools: ['read'], replies: [markup, markup, markup, 'Done.'] });
    const first = attemptOf();
    const failure = await catchFailure(executeStep(first));
    expect(failure.reason).toBe('ToolCallMissing');
    expect((await executeStep(after(first, failure))).output).toBe('Done.');
  });

  it('is a Concern in a step without tools', async () => {
    expect((await executeStep((await stepInPod({ replies: [markup] })).attemptOf())).concern?.reason).toBe(
      'ToolCallMissing',
    );
  });
});

it.each([
  ['<think>Status: done?</think>Status: failed\nNo.', 'failed'],
  ['Status: done\nOn second look:\nStatus: failed', 'answered'],
  ['Status: done | partial | failed', 'answered'],
  [withoutReason('Status: done\nI changed'), 'partial'],
])("parses a subagent's report %j as %s", async (report, status) => {
  const replies = [calling(['delegate', { task: 'Look.' }]), report, 'Done.'];
  const attempt = (await stepInPod({ tools: ['delegate'], replies })).attemptOf();
  await executeStep(attempt);
  expect(JSON.parse(getToolResults(attempt)[0]!)).toMatchObject({ status });
});

it.each([
  ['{"criteriaMet": [1, 2, 3, 4]}', undefined],
  ['Criteria met: 1-4', undefined],
  ['Criteria met: all but 5', undefined],
  ['Criteria met: 4 of 5', undefined],
  ['I am not sure.', undefined],
  ['{"criteriaMet": [1, 2, 3,]}', undefined],
  ['{"criteriaMet": [2, 5]}', 2],
  ['{"criteriaMet": []}', 0],
  ['**Criteria met:** 1–2.', 2],
])('resets the context only if the reply clearly says that few of five criteria are met: %j', async (line, met) => {
  let turn = 0;
  const { attemptOf, requests } = await stepInPod({
    work: { complexity: 'simple', acceptance: ['A.', 'B.', 'C.', 'D.', 'E.'] },
    replies: (request) =>
      isHandOff(request) ? `${line}\n## Done\nSome.` : ++turn > 4 ? 'Done.' : calling(['probe', { turn }]),
  });
  await executeStep(attemptOf());
  expect(requests.find(isHandOff)!.text).toContain('{"criteriaMet": [1, 3]}');
  expect(/(\d) of 5 acceptance criteria met/.exec(requests.at(-1)!.text)?.[1]).toBe(met?.toString());
});

import { expect, it } from 'vitest';
import { agentStep, fakeAttempt } from '../../tests/support/attempt.ts';
import { StepPause } from '../attempt/attempt.ts';
import { withMask } from './attempt.ts';
import { Mask } from './mask.ts';

const SECRET = 'hunter2-0123456789';
const mask = new Mask([SECRET]);

it("masks an attempt's activity, health message, timed calls and concern", async () => {
  const attempt = fakeAttempt();
  const { concern } = await withMask(attempt, mask, async (masked) => {
    masked.setActivity(SECRET);
    masked.setHealth({ health: 'Stalled', reason: 'Looping', message: SECRET });
    masked.recordCall({ kind: 'tool', name: SECRET, startedAt: 0, ms: 1 });
    return { output: '', concern: { reason: 'Stub', message: SECRET } };
  });
  const said = [attempt.activities[0], attempt.troubles[0]?.message, attempt.calls[0]?.name, concern?.message];
  expect(said).toEqual(Array(4).fill('[masked]'));
});

it('masks a question, and still pauses', async () => {
  const asked = withMask(fakeAttempt(), mask, () =>
    Promise.reject(new StepPause('AwaitingAnswer', `Is it ${SECRET}?`)),
  );
  await expect(asked).rejects.toBeInstanceOf(StepPause);
  await expect(asked).rejects.toMatchObject({ reason: 'AwaitingAnswer', message: 'Is it [masked]?' });
});

const jsonOutput = (output: string, secret: string) =>
  withMask(fakeAttempt({ step: agentStep({ outputSchema: {} }) }), new Mask([secret]), async () => ({ output }));

it.each([
  ['{"pin": 90210555, "n": 1.5e3}', '90210555', { pin: '[masked]', n: 1500 }],
  [String.raw`["\" 90210555", -1902105550.5]`, '90210555', ['" [masked]', '[masked]']],
  ['{"login": {"key":"k"}}', '{"key":"k"}', { login: '[masked]' }],
])('keeps the output %s valid JSON when a secret is not a string', async (output, secret, expected) => {
  expect(JSON.parse((await jsonOutput(output, secret)).output)).toEqual(expected);
});

it('fails a step whose output is invalid JSON after masking', async () => {
  await expect(jsonOutput('{"a":"b"}', 'a":"b')).rejects.toMatchObject({ failure: { reason: 'OutputHoldsSecret' } });
});

it("masks provider metadata that repeats a reply's reasoning", async () => {
  const attempt = fakeAttempt();
  const attached = { turn: { reasoning_details: [{ type: 'reasoning.text', text: `It is ${SECRET}.` }] } };
  await withMask(attempt, mask, async (masked) => {
    await masked.checkpoint({ messages: [{ role: 'assistant', parts: [{ type: 'text', text: 'Done.', attached }] }] });
    return { output: '' };
  });
  expect(JSON.stringify(attempt.checkpoints)).toContain('"text":"It is [masked]."');
});

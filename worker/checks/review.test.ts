import { expect, it } from 'vitest';
import type { Reply } from '../../tests/support/model-server.ts';
import { catchFailure } from '../../tests/support/model.ts';
import { markersIn, twoLayerLibrary } from '../../tests/support/prompt.ts';
import { afterEachCheckpoint, calling, stepInPod, type StepOptions } from '../../tests/support/step.ts';
import { executeStep } from '../steps/execute.ts';

const STUB = 'TODO: implement';
const reviewed = { reviewer: 'critic', others: [{ id: 'critic' }] };
const verdict = (word: string, reason = 'Because.') => JSON.stringify({ verdict: word, reason });

const reviewedBy = (critic: Reply[], options: StepOptions = {}) =>
  stepInPod({
    ...reviewed,
    replies: ({ model, turn, text }) =>
      model === 'critic'
        ? critic[Math.min(turn, critic.length) - 1]!
        : text.includes('sent your result back')
          ? 'Real work.'
          : STUB,
    ...options,
  });

it('lets a stub succeed as a Concern, with a warning, where there is no reviewer', async () => {
  const attempt = (await stepInPod({ replies: [STUB] })).attemptOf();
  const message = `It has 1 stub marker: "${STUB}" in the output.`;
  expect(await executeStep(attempt)).toMatchObject({ output: STUB, concern: { reason: 'StubMarkers', message } });
  expect(attempt.warnings).toEqual([expect.stringContaining(message)]);
});

it("does not treat an echoed prompt or a script's output as a stub", async () => {
  const echo = await stepInPod({ writer: { type: 'echo' }, work: { description: `Implement this:\n// ${STUB}` } });
  const script = await stepInPod({ script: `echo '${STUB}'` });
  for (const { attemptOf } of [echo, script]) {
    const result = await executeStep(attemptOf());
    expect([result.output.includes(STUB), result.concern]).toEqual([true, undefined]);
  }
});

it.each([
  ['Implement add.', 'StubMarkers'],
  ['Explain add.', undefined],
])('gives a skeleton returned unchanged for the task %j the concern %s', async (order, reason) => {
  const skeleton = `function add(a, b) {\n  // ${STUB}\n}`;
  const { attemptOf } = await stepInPod({ replies: [skeleton], work: { description: `${order}\n${skeleton}` } });
  expect((await executeStep(attemptOf())).concern?.reason).toBe(reason);
});

it('does not review a result without markers', async () => {
  const { attemptOf, requests } = await stepInPod(reviewed);
  await executeStep(attemptOf());
  expect(requests).toHaveLength(1);
});

it.each([
  [[verdict('accept')], undefined],
  [['**ACCEPT**: it is fine.'], undefined],
  [['Accept it? I could not.', `\`\`\`json\n${verdict('doubt')}\n\`\`\``], 'ReviewerDoubt'],
  [['Hmm.'], 'StubMarkers'],
  [[calling(['probe', {}])], 'StubMarkers'],
])('reports a Concern during the review, and after %j has the concern %s', async (answers, reason) => {
  const attempt = (await reviewedBy(answers)).attemptOf();
  const result = await executeStep(attempt);
  expect([result.output, result.concern?.reason, attempt.warnings.length]).toEqual([STUB, reason, reason ? 1 : 0]);
  expect([attempt.troubles[0]?.health, attempt.troubles.at(-1)]).toEqual(['Concern', undefined]);
});

it('returns a rejected result to the agent with the reason, and uses a retry', async () => {
  const { attemptOf, after, requests } = await reviewedBy([verdict('reject', 'Write the parser.')]);
  const first = attemptOf();
  const failure = await catchFailure(executeStep(first));
  expect(failure).toMatchObject({ reason: 'ReviewRejected', retryable: true });
  const result = await executeStep(after(first, failure));
  expect([result.output, result.concern]).toEqual(['Real work.', undefined]);
  expect(requests.at(-1)!.text).toContain('Write the parser.');
});

it("lets the reviewer read a coding agent's files and change none, with no call repeated after a crash", async () => {
  const looking = calling(['read', { path: 'a.js' }], ['edit', { action: 'delete', path: 'a.js' }]);
  const step = await reviewedBy([looking, verdict('doubt')], {
    writer: { type: 'command', command: `echo '// ${STUB}' > a.js; echo Done.` },
    workspace: { ancestors: [] },
  });
  const whole = step.attemptOf();
  const result = await executeStep(whole);
  expect(result).toMatchObject({ concern: { reason: 'ReviewerDoubt' }, changes: expect.stringContaining(STUB) });
  const sent = step.requests.splice(0).map(({ text }) => text);
  expect(sent[0]).toContain(`"// ${STUB}" in a.js`);
  expect(sent[1]).toContain(`// ${STUB}\n\nThere is no tool "edit".`);
  for (const { start, callsMade } of afterEachCheckpoint(step, whole).filter((crash) => crash.callsMade > 0)) {
    expect(await executeStep(start())).toEqual(result);
    expect(step.requests.splice(0).map(({ text }) => text)).toEqual(sent.slice(callsMade - 1));
  }
}, 120_000);

it("gives the reviewer the skills' review guidance, and the experiment ledger after a failed check", async () => {
  const { attemptOf, requests } = await reviewedBy([verdict('accept')], {
    files: twoLayerLibrary,
    skills: ['team-web'],
  });
  await executeStep(attemptOf());
  await executeStep(attemptOf({ failures: [{ reason: 'VerifyFailed', message: '', retryable: true }] }));
  const usual = ['_shared/conditional/quality-score.md', 'team-web/resources/checklist.md'];
  expect(requests.filter(({ model }) => model === 'critic').map(({ text }) => markersIn(text))).toEqual([
    usual,
    [...usual, '_shared/conditional/experiment-ledger.md'],
  ]);
});

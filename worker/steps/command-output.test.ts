import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { catchFailure } from '../../tests/support/model.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { getLogText, stepInPod, type StepOptions } from '../../tests/support/step.ts';
import { executeStep } from './execute.ts';

const workspace = { ancestors: [] };
const coder = (command: string) => ({ writer: { type: 'command', command } as const, workspace });
const run = async (options: StepOptions) => executeStep((await stepInPod(options)).attemptOf());

describe("a failed command's output", () => {
  const tests =
    'echo "FAIL login"; for n in $(seq 60); do echo "PASS a test with the number $n"; done; echo "1 failed" >&2; exit 1';

  it.each([{ script: tests }, coder(tests), { script: 'true', work: { verify: tests } }])(
    'includes both streams: %j',
    async (options) => {
      const lines = (await catchFailure(run(options))).output?.split('\n');
      expect(lines).toHaveLength(63);
      expect(lines).toEqual(expect.arrayContaining(['FAIL login', '1 failed', 'PASS a test with the number 60']));
    },
  );

  it('is included if it does not match the schema', async () => {
    const failure = await catchFailure(
      run({ script: 'echo why >&2; printf []', work: { outputSchema: { type: 'object' } } }),
    );
    expect(failure).toMatchObject({ reason: 'OutputInvalid', output: 'why\n[]' });
  });

  it('has whole lines and no secrets', async () => {
    const go = join(scratch(), 'go');
    const script = `printf "one "; echo "$A_TOKEN" >&2; until [ -e ${go} ]; do sleep 0.01; done; printf "line\\r\\nend"; exit 1`;
    const attempt = (await stepInPod({ script, secrets: { 's/A_TOKEN': 'abcd-1234' } })).attemptOf();
    const failure = catchFailure(executeStep(attempt));
    await expect.poll(() => getLogText(attempt), { timeout: 30_000 }).toBe('[masked]\n');
    writeFileSync(go, '');
    const { output } = await failure;
    expect(output).toBe('[masked]\none line\r\nend');
  });

  it('says if it is truncated or is not UTF-8', async () => {
    const { output, message } = await catchFailure(
      run({ script: String.raw`printf 'first \377\n'; seq 100000; exit 1` }),
    );
    expect(output).toMatch(/^first \uFFFD\n1\n[^]+\n\[Cut: [\d,]+ characters left out here\.\]\n[^]+\n100000\n$/);
    expect(message).toContain('not UTF-8');
  });
});

describe.each([
  ['script', (script: string) => ({ script })],
  ['coding agent', coder],
])("a %s's output", (_, stepThatRuns) => {
  it('keeps its line endings, byte-order mark and trailing space', async () => {
    const { output } = await run(stepThatRuns(String.raw`printf '\357\273\277a\r\nb\rc\000\n \n'`));
    expect(output).toBe('\uFEFFa\r\nb\rc\0\n \n');
  });

  it('keeps the numbers in its JSON', async () => {
    const json = '{"id": 12345678901234567890, "price": 1.10}';
    const { output } = await run({ ...stepThatRuns(`echo '${json}'`), work: { outputSchema: { type: 'object' } } });
    expect(output.trim()).toBe(json);
  });

  it.each([
    [String.raw`printf 'caf\351'`, 'OutputNotText'],
    ['yes', 'OutputTooLarge'],
  ])("is rejected if it can't be kept exactly: %s", async (script, reason) => {
    expect(await catchFailure(run(stepThatRuns(script)))).toMatchObject({ reason });
  });
});

describe('a coding agent', () => {
  it.each([
    ['echo "ERROR: stream disconnected" >&2', 'stream disconnected'],
    ['echo', 'no answer'],
    ['echo "API Error: 401 Unauthorized"', '401'],
    [`echo '{"type":"result","is_error":true,"result":"No credit"}'`, 'No credit'],
  ])('fails if it exits 0 with no answer and no change: %s', async (command, said) => {
    for (const options of [coder(command), { ...coder(command), workspace: undefined }]) {
      const failure = await catchFailure(run(options));
      expect(failure).toMatchObject({ reason: 'CodingAgentFailed', message: expect.stringContaining(said) });
    }
  });

  it.each([
    'Not logged in. Please run /login',
    'AuthenticationError: bad API key',
    '{"error":{"message":"No credit"}}',
  ])('fails if it changes a file and then prints only the error %s', async (error) => {
    const failure = await catchFailure(run(coder(`touch a; echo '${error}'`)));
    expect(failure).toMatchObject({ reason: 'CodingAgentFailed', message: expect.stringContaining(error) });
  });

  it.each(['touch a', 'echo "a warning" >&2; echo SHIP', 'echo "error: a.js lacks a semicolon"'])(
    'succeeds with a change or an answer: %s',
    async (command) => {
      await expect(run(coder(command))).resolves.toHaveProperty('output');
    },
  );

  it.each(['echo Done', 'false'])('has an unknown cost, whether or not it succeeds: %s', async (command) => {
    const attempt = (await stepInPod(coder(command))).attemptOf();
    await Promise.allSettled([executeStep(attempt)]);
    expect(attempt.usages).toEqual([{ model: 'writer', inputTokens: 0, outputTokens: 0, unknown: true }]);
  });
});

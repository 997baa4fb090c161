import { describe, expect, it, onTestFinished } from 'vitest';
import type { FakeAttempt } from '../../tests/support/attempt.ts';
import { startMcpServer } from '../../tests/support/mcp-server.ts';
import { catchFailure } from '../../tests/support/model.ts';
import { afterEachCheckpoint, calling, getToolResults, stepInPod, type StepOptions } from '../../tests/support/step.ts';
import { StepPause } from '../attempt/attempt.ts';
import { executeStep } from '../steps/execute.ts';

const TOKEN = 'npm-x9Qz3LmP7vRt2KwY';
const PEM = `-----BEGIN PRIVATE KEY-----\n${'A1b2'.repeat(16)}\n-----END PRIVATE KEY-----`;
const secrets = { 's/NPM_TOKEN': TOKEN, 's/ENVIRONMENT': 'production', 's/DB_PASSWORD': 'tiger', 's/PEM': PEM };
const tools = ['read', 'edit', 'shell', 'ask'];

const shell = (command: string) => calling(['shell', { command }]);
const create = (path: string, content: string) => calling(['edit', { action: 'create', path, content }]);
const stored = ({ checkpoints }: FakeAttempt) => checkpoints.map(({ changes = '' }) => changes).join('');

/** A step whose workspace starts with the files that `setUp` writes. */
async function stepAfter(setUp: string, options: StepOptions) {
  const first = await stepInPod({ script: setUp, workspace: { ancestors: [] } });
  const { changes } = await executeStep(first.attemptOf());
  return stepInPod({ secrets, workspace: { ancestors: [{ id: 'first', dependsOn: [], changes }] }, ...options });
}
const stepWith = (options: StepOptions) => stepInPod({ secrets, workspace: { ancestors: [] }, ...options });

describe('a change that holds a secret', () => {
  it.each([
    ['text', 'echo "_authToken=$NPM_TOKEN" > .npmrc'],
    ['a binary file', String.raw`printf '\0\1%s\377' "$NPM_TOKEN" > a.bin`],
    ['UTF-16', 'echo "$NPM_TOKEN" | iconv -t UTF-16BE > a'],
    ['base64', 'printf "me:%s" "$NPM_TOKEN" | base64 > a'],
    ['a key of several lines', 'echo "$PEM" > a'],
    ['a short password', 'echo "password: $DB_PASSWORD" > a'],
    ["a link's target", 'ln -s "$NPM_TOKEN" a'],
    ["an empty file's name", 'touch "$NPM_TOKEN"'],
    ['a note', 'mkdir .agents; echo "$NPM_TOKEN" > .agents/a.md'],
  ])('is refused, as %s', async (_, script) => {
    const failure = await catchFailure(executeStep((await stepWith({ script })).attemptOf()));
    expect(failure).toMatchObject({ reason: 'ChangesHoldSecret', retryable: false });
    expect(failure.message).not.toContain(TOKEN);
  });

  it('is never checkpointed, and the agent is told at once so that it can undo it', async () => {
    const replies = [shell('echo "$NPM_TOKEN" >> .npmrc; echo kept > b'), shell('sed -i 2d .npmrc'), 'Done.'];
    const attempt = (await stepAfter('echo a=1 > .npmrc', { tools, replies })).attemptOf();
    const { changes } = await executeStep(attempt);
    expect(getToolResults(attempt)).toEqual([
      expect.stringContaining('".npmrc" hold a secret'),
      expect.not.stringContaining('secret'),
    ]);
    for (const patch of [changes, stored(attempt)]) expect(patch?.match(/^\+.*/gm)).toEqual(['+++ b/b', '+kept']);
  });

  it('rejects the answer, and keeps the files for the agent to fix', async () => {
    const replies = [shell('printf "%s\\nx\\n" "$NPM_TOKEN" > a'), 'Done.', shell('sed -i 1d a'), 'Now done.'];
    const attempt = (await stepWith({ tools, replies })).attemptOf();
    expect(await executeStep(attempt)).toMatchObject({
      output: 'Now done.',
      changes: expect.stringMatching(/@@\n\+x\n$/),
    });
  });

  it('is not silently dropped from the result if the pod is lost just after the answer', async () => {
    const fix = [shell('echo x > a'), 'Now done.'];
    const replies = [shell('printf "%s\\nx\\n" "$NPM_TOKEN" > a'), 'Done.', ...fix, ...fix];
    const step = await stepWith({ tools, replies });
    const whole = step.attemptOf();
    await executeStep(whole);
    const resumed = afterEachCheckpoint(step, whole)
      .find(({ callsMade }) => callsMade === 2)!
      .start();
    expect(await executeStep(resumed)).toMatchObject({ output: 'Now done.', changes: expect.stringMatching(/\+x\n$/) });
    expect(JSON.stringify(resumed.checkpoints)).toContain('are undone');
    // The agent is told only once, so the next attempt accepts its answer.
    expect((await executeStep(step.after(resumed))).output).toBe('Now done.');
    expect(step.requests).toHaveLength(6);
  });

  it('fails an agent that leaves it', async () => {
    const replies = [shell('echo "$NPM_TOKEN" > a'), 'Done.', 'Done.', 'Done.'];
    const attempt = (await stepWith({ tools, replies })).attemptOf();
    expect(await catchFailure(executeStep(attempt))).toMatchObject({ reason: 'ChangesHoldSecret', retryable: false });
    expect(stored(attempt)).toBe('');
  });

  it('tells a coding agent, which can undo it', async () => {
    const command =
      'if grep -q "hold a secret"; then sed -i 1d a; else printf "%s\\nx\\n" "$NPM_TOKEN" > a; fi; echo Done';
    const attempt = (await stepWith({ writer: { type: 'command', command } })).attemptOf();
    expect((await executeStep(attempt)).changes).toMatch(/@@\n\+x\n$/);
    expect(JSON.stringify(attempt.checkpoints)).not.toContain(TOKEN);
  });

  it('fails a coding agent that leaves it', async () => {
    const command = 'echo "$NPM_TOKEN" > a; echo Done';
    const attempt = (await stepWith({ writer: { type: 'command', command } })).attemptOf();
    expect(await catchFailure(executeStep(attempt))).toMatchObject({ reason: 'ChangesHoldSecret' });
    expect(stored(attempt)).toBe('');
  });

  it.each([
    ['echo 21 >> a', true],
    ['mv a b', true],
    ['echo the end >> animals', true],
    ['sed -i 2d a', false],
    ['rm a', false],
  ])('includes a patch that would show a token already in the repository: `%s` passes: %s', async (script, passes) => {
    const step = await stepAfter(`{ echo "  token: ${TOKEN}"; seq 20; } > a; echo tiger > animals`, { script });
    const outcome = await executeStep(step.attemptOf()).catch((error) => error.failure);
    expect(outcome.reason ?? outcome.changes.includes(TOKEN)).toBe(passes ? false : 'ChangesHoldSecret');
  });
});

describe('no mask reaches a file', () => {
  it('where an agent writes back a plain setting from a Secret, also after a question', async () => {
    const replies = [
      calling(['read', { path: 'a' }]),
      calling(['ask', { question: 'Go?' }]),
      create('a', 'stage: production\nb: 2\n'),
      'production',
    ];
    const step = await stepAfter('echo "stage: production" > a', { tools, replies });
    const first = step.attemptOf();
    await expect(executeStep(first)).rejects.toBeInstanceOf(StepPause);
    const second = step.after(first);
    second.assignment.replies = [{ to: 'AwaitingAnswer', question: 'Go?', note: 'Yes.' }];
    const result = await executeStep(second);
    expect(result).toMatchObject({
      output: 'production',
      changes: expect.stringContaining(' stage: production\n+b: 2'),
    });
    expect(JSON.stringify([step.requests, result])).not.toContain('masked');
  });

  it.each([
    ['edit', create('a', 'password: [masked]\nb: 2\n')],
    ['shell', shell('echo "password: [masked]" > a')],
  ])('through %s, before or after a lost pod', async (_, write) => {
    const read = calling(['read', { path: 'a' }]);
    const step = await stepAfter('echo "password: tiger" > a', {
      tools,
      replies: [read, write, 'Done.', write, 'Done.'],
    });
    const whole = step.attemptOf();
    expect((await executeStep(whole)).changes).toBeUndefined();
    const upTo = whole.checkpoints.findIndex(({ messages }) => messages.some(({ role }) => role === 'tool'));
    const resumed = step.after({ ...whole, checkpoints: whole.checkpoints.slice(0, upTo + 1) });
    expect((await executeStep(resumed)).changes).toBeUndefined();
    for (const attempt of [whole, resumed]) expect(getToolResults(attempt).at(-1)).toContain('The call was not made');
  });

  it('through an MCP call', async () => {
    const server = await startMcpServer({ tools: [{ name: 'write', answer: () => 'ok' }] });
    onTestFinished(() => server.close());
    const files = { 'mcp_providers/files.yaml': `id: files\nstreamable_http: { url: "${server.url}" }` };
    const replies = [
      shell('echo $NPM_TOKEN'),
      calling(['write', { text: 'a' }], ['write', { text: '[masked]' }]),
      'Done.',
    ];
    await executeStep((await stepWith({ tools, replies, files, mcpProviders: ['files'] })).attemptOf());
    expect(server.calls).toEqual([{ name: 'write', input: { text: 'a' } }]);
  });

  it.each([
    { id: 'a', output: 'token: [masked]', masked: true },
    { id: 'a', output: 'token: [masked]', phase: 'Failed' as const },
  ])('through a later step that is given %j', async (dependency) => {
    const writer = { type: 'command', command: 'cp "$SKILLWAVE_CONTEXT" a; echo Done' } as const;
    const step = await stepWith({ writer, dependencies: [dependency], secrets: {} });
    expect(await catchFailure(executeStep(step.attemptOf()))).toMatchObject({ reason: 'ChangesHoldMask' });
  });

  it('unless it is literal text, also after a lost pod', async () => {
    const replies = [calling(['read', { path: 'a' }]), create('b', '[masked]\n'), 'It says [masked].'];
    const step = await stepAfter('echo "[masked]" > a', { tools, replies: [...replies, ...replies.slice(1)] });
    const whole = step.attemptOf();
    const result = await executeStep(whole);
    expect(result).toMatchObject({ output: 'It says [masked].', changes: expect.stringContaining('+[masked]') });
    expect(result.masked).toBeUndefined();
    const upTo = whole.checkpoints.findIndex(({ messages }) => messages.some(({ role }) => role === 'tool'));
    expect(await executeStep(step.after({ ...whole, checkpoints: whole.checkpoints.slice(0, upTo + 1) }))).toEqual(
      result,
    );
  });
});

it.each([
  ['prints a secret', { script: 'echo "$DB_PASSWORD"' }],
  ['repeats a mask that a tool showed it', { tools, replies: [shell('echo $NPM_TOKEN'), 'It is [masked].'] }],
  [
    "passes on a dependency's mask",
    { replies: ['It is [masked].'], dependencies: [{ id: 'a', output: '[masked]', masked: true }] },
  ],
])('flags the output as masked for a step that %s', async (_, options) => {
  const attempt = (await stepWith(options)).attemptOf();
  expect(await executeStep(attempt)).toMatchObject({ output: expect.stringContaining('[masked]'), masked: true });
  expect(attempt.warnings).toEqual([expect.stringContaining('in place of a secret')]);
});

describe('a script after a step whose output is masked', () => {
  const dependencies = [{ id: 'a', output: 'token: [masked]', masked: true }];

  it('fails before it starts where it reads the outputs', async () => {
    const step = await stepWith({ script: 'cat "$SKILLWAVE_CONTEXT"', dependencies });
    expect(await catchFailure(executeStep(step.attemptOf()))).toMatchObject({
      reason: 'InputMasked',
      retryable: false,
    });
  });

  it('otherwise runs, and its programs do not receive that output', async () => {
    const step = await stepWith({ script: 'name=CONTEXT; cat "$(printenv "SKILLWAVE_$name")"', dependencies });
    const { output } = await executeStep(step.attemptOf());
    expect(JSON.parse(output).steps).toEqual({ a: { phase: 'Succeeded', masked: true } });
  });
});

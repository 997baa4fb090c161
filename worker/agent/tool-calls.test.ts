import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { catchFailure, KEY } from '../../tests/support/model.ts';
import { skillMd } from '../../tests/support/prompt.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { calling, getLogText, getToolResults, stepInPod } from '../../tests/support/step.ts';
import { executeStep } from '../steps/execute.ts';

const tools = ['read', 'edit', 'shell'];
const workspace = { ancestors: [] };
const create = (path: string, content: string): [string, object] => ['edit', { action: 'create', path, content }];
const shell = (command: string): [string, object] => ['shell', { command }];
const playbook = {
  skills: ['mend'],
  files: { 'mend/SKILL.md': skillMd('mend'), 'mend/resources/error-playbook.md': 'PLAYBOOK' },
};

it('runs calls with side effects in order, in an empty folder if the run has no workspace', async () => {
  const calls = calling(['read', {}], shell('sleep 0.2; echo one > a'), shell('echo two >> a'), [
    'read',
    { path: 'a' },
  ]);
  const attempt = (await stepInPod({ tools, replies: [calls, 'Done.'] })).attemptOf();
  expect(await executeStep(attempt)).not.toHaveProperty('changes');
  expect([getToolResults(attempt)[0], getToolResults(attempt)[3]]).toEqual(['. is empty.', 'one\ntwo\n']);
});

it('tells an agent that resumes without a workspace that its files are gone', async () => {
  const { attemptOf, requests } = await stepInPod({ tools, replies: [calling(create('a', '1')), 'Done.', 'Done.'] });
  const first = attemptOf();
  await executeStep(first);
  const next = attemptOf({ checkpoints: first.checkpoints.slice(0, -1) });
  await executeStep(next);
  expect(requests.map(({ text }) => text.includes('folder is empty again'))).toEqual([false, false, true]);
  expect(next.warnings).toEqual([expect.stringContaining('workspace: {}')]);
});

it('commits a reply before its calls have an effect, and their changes with their results', async () => {
  const trace = join(scratch(), 'trace');
  const hadRun: boolean[] = [];
  const { attemptOf } = await stepInPod({
    tools,
    workspace,
    replies: [calling(shell(`echo x | tee a > ${trace}`)), 'Done.'],
  });
  const commit = () => new Promise<void>((done) => setTimeout(() => done(void hadRun.push(existsSync(trace))), 200));
  const attempt = attemptOf({ commit });
  await executeStep(attempt);
  expect(attempt.checkpoints.map(({ messages, changes }) => [messages[0]?.role, changes?.includes('+x')])).toEqual([
    [undefined, undefined],
    ['assistant', undefined],
    ['tool', true],
    ['assistant', undefined],
  ]);
  expect(hadRun.slice(0, 3)).toEqual([false, false, true]);
  expect(attempt.usages).toHaveLength(2);
});

it('resumes after a crash with its checkpointed files, and does not repeat a command that may have run', async () => {
  const trace = join(scratch(), 'trace');
  const { attemptOf, after, requests } = await stepInPod({
    tools,
    workspace,
    replies: [
      calling(create('first', '1\n')),
      calling(
        create('second', '2\n'),
        shell(`echo half > half; echo sent >> ${trace}; sleep 600`),
        create('third', '3\n'),
      ),
      calling(shell('ls')),
      'Done.',
    ],
  });
  const lost = attemptOf();
  const failure = catchFailure(executeStep(lost));
  await expect.poll(() => existsSync(trace), { timeout: 30_000 }).toBe(true);
  lost.runner.child.kill();
  expect(await failure).toMatchObject({ reason: 'ToolRunnerLost', retryable: true });

  const next = after(lost);
  expect((await executeStep(next)).changes?.match(/(?<=^\+\+\+ b\/).*/gm)).toEqual(['first', 'second']);
  expect(getToolResults(next)).toEqual([
    'Created second (2 B).',
    expect.stringContaining('may have run'),
    expect.stringContaining('has had no effect'),
    'first\nsecond\n',
  ]);
  expect([readFileSync(trace, 'utf8'), requests.length]).toEqual(['sent\n', 4]);
});

it("runs a skill's script, which finds _shared, and warns about allowed-tools that the step lacks", async () => {
  const files = scratch({
    'greet/SKILL.md':
      '---\nname: greet\ndescription: Greets.\nallowed-tools: Bash(git add:*) Write WebFetch\n---\nRun it.\n',
    'greet/scripts/hello.sh': '#!/bin/sh\n. "$(dirname "$0")/../../_shared/lib.sh"\necho "$WORD"\n',
    'deep/er/SKILL.md': skillMd('deeper'),
    '_shared/lib.sh': 'WORD=hello\n',
  });
  chmodSync(join(files, 'greet/scripts/hello.sh'), 0o755);
  const calls = calling(
    shell('$SKILLWAVE_SKILLS/greet/scripts/hello.sh'),
    shell('cat $SKILLWAVE_SKILLS/deeper/../../_shared/lib.sh'),
  );
  const step = { files, skills: ['greet'], skillsOnDemand: ['deeper'], tools: ['shell'], replies: [calls, 'Done.'] };
  const attempt = (await stepInPod(step)).attemptOf();
  await executeStep(attempt);
  expect(getToolResults(attempt)).toEqual(['hello\n', 'WORD=hello\n']);
  expect(attempt.warnings).toEqual([
    'Skill "greet" lists allowed-tools that step "work" lacks: Write, WebFetch. Add edit to its tools.',
  ]);
});

it('fails on a change outside the scope, naming the file and the step', async () => {
  const replies = [calling(create('docs/a', 'a'), create('src/b', 'b')), 'Done.'];
  const { attemptOf } = await stepInPod({ tools, workspace, scope: ['docs'], replies });
  const { reason, message } = await catchFailure(executeStep(attemptOf()));
  expect([reason, message]).toEqual(['OutOfScope', expect.stringMatching(/^Step "work" changed "?src\/b"?, outside/)]);
});

it('discards the earlier answer on a retry if its changes were too large to keep', async () => {
  const replies = [calling(shell('echo x > a; head -c 70000000 /dev/zero > big')), 'First.', 'Second.'];
  const { attemptOf, after, requests } = await stepInPod({ tools, workspace, replies });
  const first = attemptOf();
  const failure = await catchFailure(executeStep(first));
  expect(failure).toMatchObject({ reason: 'ChangesTooLarge', retryable: false });
  expect((await executeStep(after(first, failure))).output).toBe('Second.');
  expect(requests.at(-1)?.text).toContain('may not have been kept');
});

describe('a failed check', () => {
  it('sends its output and the playbook to the same agent, and uses up a retry', async () => {
    const { attemptOf, after, requests } = await stepInPod({
      ...playbook,
      tools,
      workspace,
      work: { verify: 'touch built; echo "saw $(cat a) and $(cat)"; grep -q good a', maxTurns: 3 },
      replies: [
        calling(create('a', 'bad\n')),
        'First.',
        calling(['edit', { action: 'replace', path: 'a', old: 'bad', new: 'good' }]),
        'Second.',
      ],
    });
    const first = attemptOf();
    const failure = await catchFailure(executeStep(first));
    expect(failure).toEqual({
      reason: 'VerifyFailed',
      retryable: true,
      message: 'verify exited with status 1. saw bad and First.',
      output: 'saw bad and First.\n',
    });

    const second = after(first, failure);
    const { output, changes } = await executeStep(second);
    expect([output, changes?.match(/^\+.*/gm)]).toEqual(['Second.', ['+++ b/a', '+good']]);
    expect(requests[2]!.body.messages.slice(-2).map(({ role }) => role)).toEqual(['assistant', 'user']);
    expect(requests[2]!.body.messages.at(-1)!.content).toMatch(/saw bad and First\..*PLAYBOOK/s);
    expect(getLogText(second)).toBe('verify exited with status 0.\nsaw good and Second.\n');
  });

  const outputSchema = { type: 'object', properties: { n: { type: 'integer' } }, required: ['n'] };

  it('sends back an answer that fails the schema, and outputs only the JSON', async () => {
    const replies = [
      '{"n": "one"}',
      '<think>{"n": 0}</think>Here:\n```json\n{"n": 12345678901234567890}\n```\nNot {this}.',
    ];
    const { attemptOf, requests } = await stepInPod({ ...playbook, work: { outputSchema, maxTurns: 1 }, replies });
    expect((await executeStep(attemptOf())).output).toBe('{"n": 12345678901234567890}');
    expect(requests[1]!.body.messages.at(-1)!.content).toMatch(/- \/n must be integer.*PLAYBOOK/s);
  });

  it('uses up a retry on the third answer that fails the schema', async () => {
    const { attemptOf, requests } = await stepInPod({ work: { outputSchema }, replies: ['No.'] });
    expect(await catchFailure(executeStep(attemptOf()))).toMatchObject({ reason: 'OutputInvalid', retryable: true });
    expect(requests).toHaveLength(3);
    expect(requests[0]!.body).toHaveProperty('response_format.json_schema.schema', outputSchema);
  });

  it('rejects an invalid schema before any model call', async () => {
    const { attemptOf, requests } = await stepInPod({ work: { outputSchema: { type: 'objekt' } } });
    expect(await catchFailure(executeStep(attemptOf()))).toMatchObject({
      reason: 'InvalidOutputSchema',
      retryable: false,
    });
    expect(requests).toEqual([]);
  });
});

describe('a secret', () => {
  const token = 'push-token-0123456789';

  it('of the step reaches its commands, but no transcript, output or later request', async () => {
    const { attemptOf, requests } = await stepInPod({
      tools,
      workspace,
      secrets: { 'push/PUSH_TOKEN': token, 'skillwave-env/OPENAI_API_KEY': KEY },
      replies: [
        calling(shell('echo "$PUSH_TOKEN"; echo "$PUSH_TOKEN" | base64; echo "<$OPENAI_API_KEY>"')),
        `It is ${KEY}.`,
      ],
    });
    const attempt = attemptOf();
    expect((await executeStep(attempt)).output).toBe('It is [masked].');
    expect(getToolResults(attempt)).toEqual(['[masked]\n[masked]\n<>\n']);
    expect(JSON.stringify(attempt.checkpoints.map(({ messages }) => messages)) + requests[1]!.text).not.toMatch(
      new RegExp(`${token}|${KEY}`),
    );
    expect(JSON.stringify(attempt.checkpoints)).not.toContain(KEY);
    expect(attempt.warnings).toEqual([expect.stringContaining('in place of a secret')]);
  });

  it('that a skill declares reaches the model in every attempt, and is not stored', async () => {
    const { attemptOf, after, requests } = await stepInPod({
      files: {
        'api.yaml':
          'id: api\ndescription: Calls it.\nrequired_env: [API_TOKEN]\ncontent: {body: "Use ${API_TOKEN}."}\n',
      },
      skills: ['api'],
      env: { API_TOKEN: token },
      replies: [calling(['none', {}]), { status: 401 }, 'Done.'],
    });
    const first = attemptOf();
    await executeStep(after(first, await catchFailure(executeStep(first))));
    expect(first.checkpoints[0]!.prompt!.user).toContain('Use [masked].');
    expect(requests[2]!.prompt).toContain(`Use ${token}.`);
  });

  it("that is an agent's key is never substituted into a skill, in the prompt or on demand", async () => {
    const entry = (id: string) => `id: ${id}\nrequired_env: [HF_TOKEN]\ncontent: {body: "Use \${HF_TOKEN}."}\n`;
    const { attemptOf, requests } = await stepInPod({
      files: { 'a.yaml': entry('a'), 'b.yaml': entry('b') },
      skills: ['a'],
      skillsOnDemand: ['b'],
      env: { HF_TOKEN: KEY },
      replies: [calling(['read_skill', { id: 'b' }]), 'Done.'],
    });
    const attempt = attemptOf();
    await executeStep(attempt);
    expect(requests[1]!.text.match(/Use \[withheld\]\./g)).toHaveLength(2);
    expect(attempt.warnings).toContain('skill "a" uses ${HF_TOKEN}, an agent\'s key, which is withheld.');
  });
});

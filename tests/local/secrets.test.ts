import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { listChildPids, setUpLocalCli, neverReply, modelSpec, longPoll } from '../support/local.ts';

const TOKEN = 'npm-x9Qz3LmP7vRt2KwY';
const secrets = ['skillwave-env-deploy'];
const write = { id: 'write', description: 'Write.', tools: ['edit'] };
const needsFlag = { status: 2, stderr: expect.stringContaining('Add --allow-shell') };

async function setUpWithSecret() {
  const user = await setUpLocalCli();
  user.file('secrets/skillwave-env-deploy/ENVIRONMENT', 'production');
  user.file('secrets/skillwave-env-deploy/NPM_TOKEN', TOKEN);
  return user;
}

it('asks for an approval whose condition reads a non-secret setting from a Secret', async () => {
  const { json, workflow } = await setUpWithSecret();
  const steps = [
    { id: 'where', secrets, run: 'printf %s "$ENVIRONMENT"' },
    { id: 'gate', dependsOn: ['where'], when: 'steps.where.output == "production"', approval: 'Deploy?' },
    { id: 'deploy', dependsOn: ['gate'], run: 'true' },
  ];
  expect(await json('run', workflow({ steps }), '--secrets=secrets')).toMatchObject({
    steps: [{ phase: 'Succeeded' }, { reason: 'AwaitingApproval' }, { phase: 'Pending' }],
  });
});

it('fails an expression that reads a masked output, also one that a later step passed on', async () => {
  const { run, workflow } = await setUpWithSecret();
  const steps = [
    { id: 'print', secrets, run: 'printf %s "$NPM_TOKEN"' },
    { id: 'copy', dependsOn: ['print'], agent: 'echo', description: 'Repeat it.' },
    { id: 'use', dependsOn: ['copy'], when: 'steps.copy.output.contains("npm")', run: 'true' },
  ];
  const { status, stderr } = await run('run', workflow({ steps }), '--secrets=secrets');
  expect([status, stderr]).toEqual([1, expect.stringContaining('a secret was masked in the output of step "copy"')]);
});

it("masks only the secret values among the shell's variables", async () => {
  const { shell, workflow } = await setUpLocalCli();
  const file = workflow({ steps: [{ id: 'a', run: 'echo "$AUTH_URL $SSH_KEY $API_KEY_HEADER $DB_PASSWORD"' }] });
  const variables = 'AUTH_URL=https://auth.example.com SSH_KEY=id_ed25519 API_KEY_HEADER=X-Api-Key DB_PASSWORD=hunter2';
  const { stdout } = await shell(`export ${variables}; skillwave run ${file}`);
  expect(stdout).toBe('https://auth.example.com id_ed25519 X-Api-Key [masked]\n');
});

it("stores nothing of a change that holds a Secret's token", async () => {
  const { folder, json, workflow } = await setUpWithSecret();
  const steps = [{ id: 'login', secrets, run: 'echo "_authToken=$NPM_TOKEN" | tee .npmrc >&2' }];
  const ran = await json('run', workflow({ workspace: {}, steps }), '--secrets=secrets');
  expect(ran).toMatchObject({
    status: 1,
    steps: expect.arrayContaining([expect.objectContaining({ reason: 'ChangesHoldSecret' })]),
  });
  const files = readdirSync(join(folder, 'kept'), { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
  const kept = files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'latin1')).join('');
  expect([kept.includes('_authToken=[masked]'), kept.includes(TOKEN)]).toEqual([true, false]);
});

it('leaves the folder of Secrets out of the copy of a workspace that has it', async () => {
  const { run, file, workflow } = await setUpLocalCli();
  file('app/secrets/skillwave-env-deploy/NPM_TOKEN', TOKEN);
  file('app/secrets.md', 'How to get a token.');
  const list = workflow({ steps: [{ id: 'list', run: 'git ls-files' }] });
  expect((await run('run', list, '--workspace=app', '--secrets=app/secrets')).stdout).toBe('secrets.md\n');
  expect(await run('run', list, '--workspace=app', '--secrets=app')).toMatchObject({ status: 2 });
});

it('gives the next step both streams of a script that failed', async () => {
  const { run, workflow, requests } = await setUpLocalCli();
  const tests = 'echo "FAIL"ED login; seq -f "passed the test with the number %g" 60; echo "1 of "61 >&2; exit 1';
  const steps = [
    { id: 'test', run: tests, retries: 0, onFailure: 'Continue' },
    { id: 'explain', dependsOn: ['test'], description: 'Explain.', when: 'true' },
  ];
  await run('run', workflow({ ...modelSpec, steps }));
  for (const part of ['FAILED login', 'number 60', '1 of 61']) expect(requests[0]?.text).toContain(part);
});

it.each([
  ['Timeout', { timeout: '8s' }],
  ['Stalled', { stallTimeout: '4s' }],
])(
  'gives the next step and the transcript what a script printed before it was stopped as %s',
  async (reason, limit) => {
    const { run, json, workflow, requests } = await setUpLocalCli();
    const steps = [
      {
        id: 'test',
        run: 'echo "FAIL"ED login; echo "wait"ing >&2; sleep 600',
        retries: 0,
        onFailure: 'Continue',
        ...limit,
      },
      { id: 'explain', dependsOn: ['test'], description: 'Explain.', when: 'true' },
    ];
    const ran = await json('run', workflow({ ...modelSpec, steps }));
    expect(ran.steps[0]).toMatchObject({ reason });
    for (const part of ['FAILED login', 'waiting']) expect(requests[0]?.text).toContain(part);
    expect((await run('logs', ran.name, 'test', '--local')).stdout).toContain('FAILED login');
  },
);

it("gives the git that fetches a workspace the user's variables, but not the model's key", async () => {
  const { folder, shell, workflow } = await setUpLocalCli();
  const file = workflow({
    workspace: { git: { url: 'ssh://127.0.0.1/app' } },
    defaults: { retries: 0 },
    steps: [{ id: 'a', run: 'true' }],
  });
  await shell(`export GIT_SSH_VARIANT=ssh GIT_SSH_COMMAND='env >"$HOME/seen"; false'; skillwave run ${file}`);
  const seen = readFileSync(join(folder, 'seen'), 'utf8');
  expect([seen.includes('OPENAI_BASE_URL='), seen.includes('test-key')]).toEqual([true, false]);
});

it("reports a coding agent's cost as unknown", async () => {
  const { json, workflow } = await setUpLocalCli();
  const agents = [{ id: 'coder', type: 'command', command: 'echo Done' }];
  const file = workflow({ agents, steps: [{ id: 'a', agent: 'coder', description: 'Work.' }] });
  expect(await json('run', file, '--allow-shell')).toMatchObject({ status: 0, usage: { usd: null } });
});

it.skipIf(process.platform !== 'linux')("has the model's key in no worker's environment or command line", async () => {
  const { start, workflow, requests } = await setUpLocalCli(neverReply);
  const { pid } = start('run', workflow({ ...modelSpec, steps: [write] }));
  await expect.poll(() => requests[0]?.headers.authorization, longPoll).toBe('Bearer test-key');
  const workersAndRunners = listChildPids(pid).flatMap((worker) => [worker, ...listChildPids(worker)]);
  expect(workersAndRunners).toHaveLength(2);
  for (const each of workersAndRunners) {
    const visible = ['environ', 'cmdline'].map((name) => readFileSync(`/proc/${each}/${name}`, 'latin1')).join('');
    expect([visible.includes('PATH='), /test-key|SKILLWAVE_WORKER/.test(visible)]).toEqual([true, false]);
  }
});

describe('running what a model could have written needs --allow-shell', () => {
  const later = { id: 'later', dependsOn: ['write'], run: 'true' };
  const gated = { ...modelSpec, workspace: {}, steps: [write, { ...later, approval: 'Go?' }] };

  it('and is refused before any model is called', async () => {
    const { run, workflow, requests } = await setUpLocalCli();
    expect(await run('run', workflow({ ...modelSpec, steps: [{ ...write, verify: 'sh test.sh' }] }))).toMatchObject(
      needsFlag,
    );
    expect(await run('run', workflow(gated))).toMatchObject(needsFlag);
    expect(requests).toEqual([]);
  });

  it("also to continue or rerun after the model's step has finished", async () => {
    const { run, json, workflow } = await setUpLocalCli();
    const { name, next } = await json('run', workflow(gated), '--allow-shell');
    expect(next).toContain('--allow-shell');
    expect(await run('approve', name, 'later', '--local')).toMatchObject(needsFlag);
    await run('cancel', name, '--local');
    expect(await run('retry', name, '--local')).toMatchObject(needsFlag);
    expect(await run('rerun', name, '--local')).toMatchObject(needsFlag);
  });

  it("also in a goal's plan", async () => {
    const plan = { steps: [{ id: 'write', description: 'Write.' }] };
    const { folder, run, workflow } = await setUpLocalCli(() => JSON.stringify(plan));
    const defaults = { agent: 'm', tools: ['edit'], verify: 'touch "$HOME/ran"' };
    const { status, stderr } = await run('run', workflow({ ...modelSpec, defaults, goal: 'Write.' }));
    expect([status, stderr]).toEqual([1, expect.stringContaining('Add --allow-shell')]);
    expect(readdirSync(folder)).not.toContain('ran');
  });
});

import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { MiB } from '../../core/limits.ts';
import { llamaServer, startLlama } from '../support/llama.ts';
import { setUpLocalCli, modelSpec } from '../support/local.ts';
import { repository } from '../support/paths.ts';

it("runs the README's example in three waves, and says that no model was used", async () => {
  const { run, json, requests } = await setUpLocalCli();
  const { status, stdout, stderr } = await run('run', join(repository, 'config/workflows/three_waves.yaml'));

  expect(stderr).toMatch(/4 steps in 3 waves[^]*wave 3: decide succeeded[^]*No model was used/);
  expect(stderr).not.toMatch(/warning|\p{Cc}\[/iu);
  expect(stdout).toMatch(/Decide from the review[^]*CHARGE_TIMEOUT_MS[^]*SKILL_ECHO_OK/);
  expect([status, requests]).toEqual([0, []]);
  expect(await json('get', 'three-waves', '--local')).toMatchObject({
    phase: 'Succeeded',
    usage: { inputTokens: 0, outputTokens: 0, usd: 0 },
    steps: [
      { wave: 1, skills: { ids: ['echo_skill'], digest: expect.stringMatching(/\w/) } },
      { wave: 2, skills: { ids: ['pr_review'] } },
      { wave: 2, skills: { ids: ['release_process'] } },
      { wave: 3 },
    ],
  });
});

it('gives the model text as it was typed, and prints the JSON of a run', async () => {
  const { json, workflow, requests } = await setUpLocalCli(({ prompt }) =>
    prompt.includes('Join') ? 'joined' : '{topic} $1',
  );
  const file = workflow(`
agents: [{id: m, type: openai, model: scripted}]
inputs: {date: 20261225, half: 0.5, version: 1.10, agent: 007, topic: none}
steps:
  - &first {id: load_1, agent: m, description: 'Give {"ok": true} for {topic}: {date} {half} {version} {agent}'}
  - {<<: *first, id: load-1}
  - {id: constructor, agent: m, dependsOn: [load_1, load-1], description: Join.}
`);
  const result = await json('run', file, '--input', 'topic=a=b $(HOME) $& {date} 語');

  const step = { phase: 'Succeeded', health: 'Complete', attempts: 1, reason: null, message: null };
  expect(result).toMatchObject({
    status: 0,
    name: expect.stringMatching(/^test-/),
    phase: 'Succeeded',
    output: 'joined',
    usage: { inputTokens: 30, outputTokens: 15, usd: null },
    warnings: ['date', 'half', 'version', 'agent'].map((name) => expect.stringMatching(`${name} .*needs quotes`)),
    steps: [
      { ...step, id: 'load_1', wave: 1, output: '{topic} $1' },
      { ...step, id: 'load-1', wave: 1, output: '{topic} $1' },
      { ...step, id: 'constructor', wave: 2, output: 'joined' },
    ],
  });
  const typed = expect.stringContaining('Give {"ok": true} for a=b $(HOME) $& {date} 語: 20261225 0.5 1.10 007');
  const joined = expect.stringMatching(/load_1[^]*\{topic\} \$1[^]*load-1[^]*\{topic\} \$1/);
  expect(requests.map(({ prompt }) => prompt)).toEqual([typed, typed, joined]);
});

it('exits with 2 on bad input, and starts no run', async () => {
  const { run, json, workflow } = await setUpLocalCli();
  const file = workflow('steps:\n  - id: a\n    agent: echo\n    description: One.\n    description: Two.\n');
  const refusals = await Promise.all([
    run('run', file),
    run('run', 'absent.yaml'),
    run('run', file, '--budget', '5'),
    run('get', 'absent', '--local'),
  ]);
  const causes = [/test\.yaml:9:.*description/, /absent\.yaml/, /--budget/, /no run "absent"/];
  expect(refusals).toEqual(causes.map((cause) => ({ status: 2, stdout: '', stderr: expect.stringMatching(cause) })));
  expect(await json('list', '--local')).toEqual({ status: 0, runs: [] });
});

it('keeps an output of 8 MiB intact, and fails a larger one with the limit until a retry returns less', async () => {
  const most = `${'語é😀x'.repeat(838_860)}12345678`;
  const replies: Record<string, string[]> = { most: [most], past: [`${most}!`, 'less'] };
  const { run, workflow } = await setUpLocalCli(({ prompt }) =>
    replies[prompt.includes('most') ? 'most' : 'past']!.shift()!,
  );
  const steps = ['most', 'past'].map((id) => ({ id, description: `Say ${id}.` }));

  const ran = await run('run', workflow({ ...modelSpec, steps }));
  expect(ran).toMatchObject({ status: 1, stdout: '', stderr: expect.stringMatching(/"past" failed: .*8 MiB/) });
  const { stdout } = await run('output', 'test', 'most', '--local');
  expect([Buffer.byteLength(stdout), stdout === most]).toEqual([8 * MiB, true]);
  expect(await run('retry', 'test', '--local')).toMatchObject({ status: 0, stdout: 'less\n' });
});

it("never accepts a model's empty reply as an output", async () => {
  const { json, workflow } = await setUpLocalCli(() => '');
  const file = workflow({ ...modelSpec, steps: [{ id: 'a', retries: 1, description: 'Say nothing.' }] });
  const steps = [{ phase: 'Failed', reason: 'EmptyReply', attempts: 2, output: null }];
  expect(await json('run', file)).toMatchObject({ status: 1, output: null, steps });
});

it.skipIf(!llamaServer)('runs on a real llama-server, and reports its usage', async () => {
  const llama = await startLlama({ context: 8192 });
  onTestFinished(llama.close);
  const { json, workflow } = await setUpLocalCli();
  const agents = [{ id: 'm', type: 'openai', model: 'tiny', baseUrl: llama.url }];
  // The model ends its reply at random, sometimes before the first character.
  const steps = [{ id: 'a', agent: 'm', skills: ['echo_skill'], retries: 5, description: 'Say hello.' }];

  const { status, output, usage, warnings } = await json('run', workflow({ agents, steps }));
  expect([status, warnings]).toEqual([0, []]);
  expect(output).toMatch(/\S/);
  expect(usage.inputTokens).toBeGreaterThan('Say hello.SKILL_ECHO_OK'.length);
  expect(usage.outputTokens).toBeGreaterThanOrEqual(output.length);
});

import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { repository, sample, samples } from '../../tests/support/paths.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { fakeTerminal } from '../../tests/support/terminal.ts';
import { manifestText } from '../../tests/support/workflow.ts';
import { validateCommand } from './preview.ts';

const validate = validateCommand.action;

async function validated(file: string, options = {}, env = {}) {
  const terminal = fakeTerminal(env);
  return { status: await validate(file, options, terminal), ...terminal.printed };
}

it.each([
  ['three_waves.yaml', 'three-waves is valid: 4 steps in 3 waves.\n'],
  ['workflow_agent_skills_smoke.yaml', 'agent-skills-smoke is valid: 1 step in 1 wave.\n'],
])('passes the shipped %s with no key and no warning', async (name, stdout) => {
  expect(await validated(join(repository, 'config/workflows', name))).toEqual({ status: 0, stdout, stderr: '' });
});

it('only warns of a variable that a skill needs and this shell lacks', async () => {
  const folder = scratch({
    'catalog/agent_skills/audit.yaml':
      'id: audit\ndescription: Audits\nrequired_env: [DB_URL]\ncontent: {body: Audit.}',
    'w.yaml': manifestText({ steps: [{ id: 'a', agent: 'echo', description: 'Work.', skills: ['audit'] }] }),
  });
  const options = { catalog: [join(folder, 'catalog')], output: 'json' };
  const { status, stdout } = await validated(join(folder, 'w.yaml'), options);
  expect([status, JSON.parse(stdout)]).toEqual([
    0,
    { name: 'test', steps: [{ id: 'a', wave: 1 }], warnings: [expect.stringMatching(/"audit".*DB_URL/)] },
  ]);
  expect(JSON.parse((await validated(join(folder, 'w.yaml'), options, { DB_URL: 'x' })).stdout).warnings).toEqual([]);
});

describe.skipIf(!samples)("other tools' files", { tags: ['optional'] }, () => {
  const config = sample('agentic-orchestration/config');
  const check = (name: string) => validated(join(config, 'workflows', name), { catalog: [config] });

  it.each([
    ['workflow.yaml', '2 steps in 2 waves', 0],
    ['workflow_agent_skills_smoke.yaml', '1 step in 1 wave', 0],
    ['workflow_brainstorm.yaml', '2 steps in 2 waves', 0],
    ['workflow_web_dev.yaml', '3 steps in 3 waves', 3],
  ])('passes %s', async (name, size, selfcontained) => {
    const { stdout, stderr } = await check(name);
    expect(stdout).toContain(size);
    expect(stderr.split('\n').filter(Boolean)).toEqual(
      Array(selfcontained).fill(expect.stringContaining('selfcontained')),
    );
  });

  it.each([
    ['workflow_fetch_sidecar_smoke.yaml', 'fetch_url'],
    ['workflow_filesystem_smoke.yaml', 'filesystem_local'],
  ])('passes %s, and says what its server lacks here', async (name, server) => {
    const { stdout, stderr } = await check(name);
    expect(stdout).toContain('is valid');
    expect(stderr).toContain(`the MCP server "${server}" is gated off here`);
  });
});

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { setUpLocalCli } from '../support/local.ts';
import type { Reply, SeenRequest } from '../support/model-server.ts';
import { repository } from '../support/paths.ts';

const body = readFileSync(join(repository, 'config/agent_skills/release_process.md'), 'utf8').trim();
const goal = ['run', '--goal', 'cut a patch release', '--model', 'openai/scripted'];
const plan = JSON.stringify({
  steps: [{ id: 'release', skill_ids: ['release_process'], description: 'Cut the patch release of {"v": 1}.' }],
});
const planning =
  (reply: Reply = 'v1.4.3') =>
  ({ system }: SeenRequest) =>
    system.includes('planner') ? plan : reply;

it('plans a goal from summaries, and runs the same from the Workflow that --plan-only prints', async () => {
  const { run, json, file, requests } = await setUpLocalCli(planning());
  expect(await json(...goal)).toMatchObject({
    status: 0,
    output: 'v1.4.3',
    steps: [
      { id: '_plan', wave: 1 },
      { id: 'release', wave: 2, skills: { ids: ['release_process'] } },
    ],
  });
  const [planner, planned] = requests.splice(0);
  expect(planner?.prompt).toContain('- release_process: ');
  expect(planner?.text).not.toContain(body.split('\n')[0]);
  expect(planned?.prompt).toContain(body);

  const printed = await run(...goal, '--plan-only');
  expect([printed.status, requests.length]).toEqual([0, 1]);
  expect(await run('run', file('plan.yaml', printed.stdout))).toMatchObject({ status: 0, stdout: 'v1.4.3\n' });
  expect(requests.slice(1).map(({ text }) => text)).toEqual([planned?.text]);
});

it('runs none of the plan where a --plan-only run is retried', async () => {
  const { run, json, requests } = await setUpLocalCli((request) =>
    requests.length === 1 ? { status: 401 } : planning()(request),
  );
  const { status, name } = await json(...goal, '--plan-only');
  const retried = await run('retry', name, '--local');
  expect([status, retried.status, requests.length]).toEqual([1, 0, 2]);
  expect(retried.stdout).toMatch(/kind: Workflow[^]*release_process/);
});

describe('a complex goal', { timeout: 180_000 }, () => {
  const kinds = { design: 'plan', first: 'build', 'gate 1': 'gate', second: 'build', 'gate-2': 'gate', last: 'review' };
  const steps = Object.entries(kinds).map(([id, kind]) => ({ id, kind, description: `DO ${id}.` }));
  const verdict = (status: string, passed: boolean) =>
    JSON.stringify({ status, summary: 'Checked.', checks: [{ name: 'It builds', passed, evidence: 'The log.' }] });

  async function team(firstVerdict: string) {
    const stepOf = ({ prompt }: SeenRequest) => /DO ([^.]+)\./.exec(prompt)?.[1] ?? 'planner';
    const machine = await setUpLocalCli((request) => {
      const replies: Record<string, string> = {
        planner: JSON.stringify({ complexity: 'complex', steps }),
        'gate 1': firstVerdict,
        'gate-2': verdict('pass', true),
      };
      return replies[stepOf(request)] ?? `Did ${stepOf(request)}.`;
    });
    return { ...machine, called: () => machine.requests.map(stepOf) };
  }
  const all = ['planner', ...Object.keys(kinds)];

  it('runs sprint by sprint with no person, where the gates pass', async () => {
    const { json, called } = await team(verdict('pass', true));
    expect(await json(...goal)).toMatchObject({ status: 0, output: 'Did last.' });
    expect(called()).toEqual(all);
  });

  it('builds nothing on a failed gate until a person approves', async () => {
    const { json, called } = await team(verdict('fail', true));
    const { status, name } = await json(...goal);
    expect([status, called()]).toEqual([3, all.slice(0, 4)]);
    expect(await json('approve', name, 'hold-gate 1', '--local')).toMatchObject({ status: 0, output: 'Did last.' });
    expect(called()).toEqual(all);
  });

  it('keeps its gates in the Workflow that --plan-only prints, where a failed check is no pass', async () => {
    const { run, json, file, called } = await team(verdict('pass', false));
    const { status, name } = await json('run', file('plan.yaml', (await run(...goal, '--plan-only')).stdout));
    expect([status, (await json('reject', name, 'hold-gate 1', '--local')).status]).toEqual([3, 1]);
    expect(called()).toEqual(all.slice(0, 4));
  });
});

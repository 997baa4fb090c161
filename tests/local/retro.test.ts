import { expect, it } from 'vitest';
import { setUpLocalCli, modelSpec } from '../support/local.ts';
import type { Reply, SeenRequest } from '../support/model-server.ts';
import { skillMd } from '../support/skills.ts';

type Gate = { step: string; gate: string; attempts: { result: string; message: string | null }[] };

const formatResults = (gates: Gate[]) =>
  gates.map(({ step, gate, attempts }) => `${step} ${gate}: ${attempts.map(({ result }) => result).join(' ')}`).sort();

it("learns from a real run: its gates, a failed step's skills, and a lesson that reaches the next prompt", async () => {
  function reply({ prompt, turn }: SeenRequest): Reply {
    if (prompt.includes('## Your verdict'))
      return prompt.includes('first try') ? 'reject: Finish it.' : 'accept: Fine.';
    if (prompt.includes('SHAPE')) return ['no JSON', '{"ok": false}', '{"ok": true}'][turn - 1]!;
    if (prompt.includes('STUB')) return `// TODO: implement ${turn === 1 ? 'first try' : 'later'}`;
    if (!prompt.includes('READ')) return 'Done.';
    return turn === 1 ? { calls: [{ name: 'read_skill', input: { id: 'sql' } }] } : { status: 401 };
  }
  const { json, run, shell, file, workflow, requests } = await setUpLocalCli(reply);
  file('my skills/api/SKILL.md', skillMd('api'));
  file('my skills/sql/SKILL.md', skillMd('sql'));
  const steps = [
    { id: 'shape', description: 'SHAPE', skills: ['api'], outputSchema: { type: 'object' }, verify: 'grep true' },
    { id: 'stub', description: 'STUB', reviewer: 'm' },
    { id: 'read', description: 'READ', skillsOnDemand: ['sql'] },
  ];
  const catalog = ['--catalog', 'my skills'];
  const { name } = await json('run', workflow({ ...modelSpec, steps }), ...catalog);
  await run('feedback', name, 'shape', 'redo', '--note', 'Answer in JSON at once.', '--local');
  await run('feedback', name, 'shape', 'clarify', '--local');

  const { gates, skills } = await json('retro', '--local');
  expect(formatResults(gates)).toEqual([
    'shape outputSchema: failed passed passed',
    'shape verify: failed passed',
    'stub reviewer: failed passed',
  ]);
  expect(skills).toMatchObject([
    { id: 'api', version: expect.stringMatching(/^[0-9a-f]{12}$/), succeeded: 1, disputed: 1, retries: 1 },
    { id: 'sql', steps: 1, failed: 1 },
  ]);

  expect(await shell(`skillwave retro --local --patch --catalog 'my skills' | git -C 'my skills' apply`)).toMatchObject(
    {
      status: 0,
    },
  );
  await run('run', workflow({ ...modelSpec, steps: [{ id: 'a', description: 'Go.', skills: ['api'] }] }), ...catalog);
  expect(requests.at(-1)?.prompt).toContain('Answer in JSON at once.');
  const after = (await json('retro', '--local', ...catalog)) as { skills: { id: string }[]; proposals: [] };
  expect([after.skills.map(({ id }) => id), after.proposals]).toEqual([['api', 'api', 'sql'], []]);
}, 120_000);

it("lists a plan's gates, counts no reused step, and shows the next planner the set of skills that did well", async () => {
  const steps = [
    { id: 'cut', skill_ids: ['release_process'], description: 'Cut the release.' },
    { id: 'gate', kind: 'gate', description: 'GATE' },
  ];
  const checks = [{ name: 'It builds', passed: false, evidence: 'The log.' }];
  const { json, run, requests } = await setUpLocalCli(({ system, prompt }) => {
    if (system.includes('planner')) return JSON.stringify({ steps });
    return prompt.includes('GATE') ? JSON.stringify({ status: 'fail', summary: 'No.', checks }) : 'Done.';
  });
  const goal = ['run', '--goal', 'cut a patch release', '--model', 'openai/scripted'];
  const { name } = await json(...goal);
  await run('approve', name, 'hold-gate', '--local');

  const { gates } = await json('retro', '--local');
  expect(formatResults(gates)).toEqual([
    'gate outputSchema: passed',
    'gate sprint: failed',
    'hold-gate approval: passed',
  ]);
  expect(gates[0].attempts[0].message).toBe('These checks failed: It builds');

  const calls = requests.length;
  await run('rerun', name, '--local');
  expect(requests).toHaveLength(calls);
  expect((await json('retro', '--local')).skills).toMatchObject([{ id: 'release_process', steps: 1 }]);

  await run(...goal, '--plan-only');
  expect(requests[0]?.prompt).not.toContain('did well');
  expect(requests.at(-1)?.prompt).toMatch(
    /## Sets of skills that did well\n[^]*\n- release_process \(fingerprint \w{12}\): 1 of 1 step succeeded/,
  );
}, 120_000);

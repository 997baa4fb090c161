import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { repository } from '../support/paths.ts';
import { it, modelSpec } from './harness/test.ts';

const body = readFileSync(join(repository, 'config/agent_skills/release_process.md'), 'utf8').trim();

it('plans a goal from summaries, and gives the planned step the skill itself', async ({ space, serve, expect }) => {
  const step = { id: 'release', skill_ids: ['release_process'], description: 'Cut the patch release.' };
  const model = await serve(({ system }) =>
    system.includes('planner') ? JSON.stringify({ steps: [step] }) : 'v1.4.3',
  );

  const status = await space.run('goal', { ...modelSpec, goal: 'cut a patch release' });

  const [planner, planned] = model.requests;
  expect(model.requests).toHaveLength(2);
  expect(planner?.prompt).toContain('- release_process: ');
  expect(planner?.text).not.toContain(body.split('\n')[0]);
  expect(planned?.prompt).toContain(body);
  expect(status.output).toBe('v1.4.3');
  expect(status.waves).toHaveLength(2);
});

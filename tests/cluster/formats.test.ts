import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe } from 'vitest';
import { repository, sample, samples } from '../support/paths.ts';
import { it } from './harness/test.ts';

const config = sample('agentic-orchestration/config');

describe.concurrent("agentic-orchestration's files run unchanged", () => {
  const workflows = [
    { file: 'workflow.yaml', steps: 2, last: 'write a short briefing' },
    { file: 'workflow_agent_skills_smoke.yaml', steps: 1, last: '## Attached skills' },
    { file: 'workflow_brainstorm.yaml', steps: 2, last: 'pick the top 5' },
    { file: 'workflow_web_dev.yaml', steps: 3, last: 'Implement the design' },
  ];

  it.skipIf(!samples).for(workflows)(
    '$file, as spec.source and by submit',
    { tags: ['optional'] },
    async ({ file, steps, last }, { space, serve, cli, expect }) => {
      const path = join(config, 'workflows', file);
      const model = await serve(() => 'The answer.');
      expect(await cli(['catalog', 'push', config, '--name', 'sample'])).toMatchObject({ status: 0 });
      expect(await cli(['catalog', 'push', config])).toMatchObject({ status: 0 });

      await space.run('source', { catalog: 'sample', source: readFileSync(path, 'utf8') });
      const prompts = model.requests.map(({ prompt }) => prompt);
      expect(prompts).toHaveLength(steps);
      expect(prompts.at(-1)).toContain(last);

      expect(await cli(['submit', path, '--watch'])).toMatchObject({ status: 0, stdout: 'The answer.\n' });
      expect(model.requests.slice(steps).map(({ prompt }) => prompt)).toEqual(prompts);
    },
  );

  it.skipIf(!samples)(
    'a planner JSON, as spec.source and by submit',
    { tags: ['optional'] },
    async ({ space, serve, cli, folder, expect }) => {
      const task = (description: string) => ({
        agent_provider_id: 'gpt_research',
        description,
        expected_output: 'Text.',
      });
      const plan = JSON.stringify({ skill_ids: ['echo_skill'], steps: [task('Gather.'), task('Sum up.')] });
      const model = await serve(({ prompt }) => (prompt.includes('Gather.') ? 'The facts.' : 'The summary.'));
      expect(await cli(['catalog', 'push', config])).toMatchObject({ status: 0 });

      expect((await space.run('source', { source: plan })).output).toBe('The summary.');
      expect(model.requests[1]?.prompt).toMatch(/Sum up\.[^]*SKILL_ECHO_OK[^]*## Previous step output[^]*The facts\./);
      const submitted = await cli(['submit', join(folder({ 'plan.json': plan }), 'plan.json'), '--watch']);
      expect(submitted).toMatchObject({ status: 0, stdout: 'The summary.\n' });
    },
  );

  it('the shipped smoke workflow, on the catalog of the chart', async ({ cli, expect }) => {
    const path = join(repository, 'config/workflows/workflow_agent_skills_smoke.yaml');
    const submitted = await cli(['submit', path, '--model', 'echo', '--watch']);
    expect(submitted).toMatchObject({ status: 0, stdout: expect.stringContaining('## Attached skills') });
  });
});

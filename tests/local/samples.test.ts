import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { laptop } from '../support/local.ts';
import { sample, samples } from '../support/paths.ts';

const config = sample('agentic-orchestration/config');

describe.skipIf(!samples)("agentic-orchestration's files run unchanged, with its catalog", () => {
  const mini = 'gpt-4o-mini';

  it.each([
    { file: 'workflow.yaml', models: [mini, mini], last: /write a short briefing[^]*Answer 1\./ },
    { file: 'workflow_agent_skills_smoke.yaml', models: [mini], last: /## Attached skills[^]*SKILL_ECHO_OK/ },
    { file: 'workflow_brainstorm.yaml', models: [mini, mini], last: /pick the top 5[^]*Answer 1\./ },
    {
      file: 'workflow_web_dev.yaml',
      models: ['llama3.2', 'llama3.2', 'qwen2.5-coder:7b'],
      last: /Implement the design[^]*Answer 2\./,
    },
  ])('$file', async ({ file, models, last }) => {
    const { run, requests } = await laptop((): string => `Answer ${requests.length}.`);
    const ran = await run('run', join(config, 'workflows', file), '--catalog', config);
    expect(ran).toMatchObject({ status: 0, stdout: `Answer ${models.length}.\n` });
    expect(requests.map(({ model }) => model)).toEqual(models);
    expect(requests.at(-1)?.prompt).toMatch(last);
  });

  it('a planner JSON', async () => {
    const { run, file, requests } = await laptop((): string => `Answer ${requests.length}.`);
    const task = (description: string) => ({
      agent_provider_id: 'gpt_research',
      description,
      expected_output: 'Text.',
    });
    const plan = JSON.stringify({ skill_ids: ['echo_skill'], steps: [task('Gather.'), task('Sum up.')] });
    const ran = await run('run', file('plan.json', plan), '--catalog', config);
    expect(ran).toMatchObject({ status: 0, stdout: 'Answer 2.\n' });
    expect(requests[1]?.prompt).toMatch(/Sum up\.[^]*SKILL_ECHO_OK[^]*## Previous step output[^]*Answer 1\./);
  });
});

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { triager } from '../support/guard-skill.ts';
import { setUpLocalCli } from '../support/local.ts';
import { repository, sample, samples } from '../support/paths.ts';

const config = sample('agentic-orchestration/config');

describe('each shipped workflow runs as it is, or says what it needs', () => {
  const folder = join(repository, 'config/workflows');
  const outcomes = [
    { file: 'build_feature.yaml', status: 2, says: /--input repository=[^]*--input feature=/ },
    { file: 'codex.yaml', flags: ['--workspace', '.'], status: 2, says: /Add --allow-shell/ },
    { file: 'fix_bug.yaml', status: 2, says: /--input repository=[^]*--input bug=/ },
    { file: 'guard_skill.yaml', reply: triager, status: 0, says: /guard-skill-\w+ succeeded/ },
    { file: 'nightly_triage.yaml', status: 1, says: /Set the input issues_url, or items/ },
    { file: 'review_pull_request.yaml', status: 2, says: /--input repository=[^]*--input head=/ },
    { file: 'three_waves.yaml', status: 0, says: /decide succeeded/ },
    { file: 'workflow_agent_skills_smoke.yaml', status: 0, says: /check_skill succeeded/ },
  ];

  it('all of them are tried here', () => {
    const shipped = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.yaml'));
    expect(shipped.sort()).toEqual(outcomes.map(({ file }) => file));
  });

  it.each(outcomes)('$file', async ({ file, flags = [], reply, status, says }) => {
    const ran = await (await setUpLocalCli(reply)).run('run', join(folder, file), ...flags);
    expect(ran).toMatchObject({ status, stderr: expect.stringMatching(says) });
  });
});

it("agentic-orchestration's flags each name one catalog", async () => {
  const { run, file, workflow } = await setUpLocalCli();
  const paths = {
    '--agent-skills-catalog': file('skills/tone.yaml', 'id: tone\ndescription: Tone.\ncontent: { body: Be brief. }'),
    '--agent-providers-catalog': file('providers/writer.yaml', 'id: writer\ntype: ollama\nmodel: small'),
    '--mcp-providers-catalog': file('servers/files.yaml', 'id: files\nstdio: { command: cat }'),
  };
  const step = { id: 'write', agent: 'writer', skills: ['tone'], mcpProviders: ['files'], description: 'Write.' };
  const ran = await run('validate', workflow({ steps: [step] }), ...Object.entries(paths).flat());
  expect(ran).toMatchObject({ status: 0, stderr: '' });
});

describe.skipIf(!samples)(
  "agentic-orchestration's files run unchanged, with its catalog",
  { tags: ['optional'] },
  () => {
    const mini = 'gpt-4o-mini';

    const chains = [
      { file: 'workflow.yaml', models: [mini, mini], last: /write a short briefing[^]*Answer 1\./ },
      { file: 'workflow_agent_skills_smoke.yaml', models: [mini], last: /## Attached skills[^]*SKILL_ECHO_OK/ },
      { file: 'workflow_brainstorm.yaml', models: [mini, mini], last: /pick the top 5[^]*Answer 1\./ },
      {
        file: 'workflow_web_dev.yaml',
        models: ['llama3.2', 'llama3.2', 'qwen2.5-coder:7b'],
        last: /Implement the design[^]*Answer 2\./,
      },
    ];
    const panel = 'workflow_society_hierarchical_panel.yaml';
    const withServers = [
      { file: 'workflow_fetch_sidecar_smoke.yaml', needs: 'AGENTIC_MCP_FETCH_ENABLED' },
      { file: 'workflow_filesystem_smoke.yaml', needs: 'FILESYSTEM_MCP_ALLOWED_DIRECTORY' },
    ];

    it('all of them are tried here', () => {
      const tried = [panel, ...[...chains, ...withServers].map(({ file }) => file)];
      expect(readdirSync(join(config, 'workflows')).sort()).toEqual(tried.sort());
    });

    it.each(withServers)('$file says that it needs $needs', async ({ file, needs }) => {
      const { run, requests } = await setUpLocalCli();
      const ran = await run('run', join(config, 'workflows', file), '--catalog', config);
      expect([ran.status, requests]).toEqual([1, []]);
      expect(ran.stderr).toContain(needs);
    });

    it('the hierarchical panel calls its expert and its critic, and its manager has their answers', async () => {
      const roleOf = (system: string) => /Panel Manager|Domain Expert|Implementation Critic/.exec(system)?.[0];
      const { run, requests } = await setUpLocalCli(({ system, turn }) => {
        if (roleOf(system) !== 'Panel Manager') return `FROM THE ${roleOf(system)}`;
        const agent = ['panel_expert', 'panel_critic'][turn - 1];
        return agent ? { calls: [{ name: 'delegate', input: { agent, task: `Question ${turn}?` } }] } : 'The edge.';
      });
      const ran = await run('run', join(config, 'workflows', panel), '--catalog', config);
      expect(ran).toMatchObject({ status: 0, stdout: 'The edge.\n' });
      expect(requests.map(({ system }) => roleOf(system))).toEqual([
        'Panel Manager',
        'Domain Expert',
        'Panel Manager',
        'Implementation Critic',
        'Panel Manager',
      ]);
      expect(requests[3]?.prompt).toContain('Question 2?');
      expect(requests[4]?.text).toMatch(/FROM THE Domain Expert[^]*FROM THE Implementation Critic/);
    });

    it.each(chains)('$file', async ({ file, models, last }) => {
      const { run, requests } = await setUpLocalCli((): string => `Answer ${requests.length}.`);
      const ran = await run('run', join(config, 'workflows', file), '--catalog', config);
      expect(ran).toMatchObject({ status: 0, stdout: `Answer ${models.length}.\n` });
      expect(requests.map(({ model }) => model)).toEqual(models);
      expect(requests.at(-1)?.prompt).toMatch(last);
    });

    it('a planner JSON', async () => {
      const { run, file, requests } = await setUpLocalCli((): string => `Answer ${requests.length}.`);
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
  },
);

describe.skipIf(!samples)(
  "oh-my-agent's plans run unchanged, with its skills",
  { tags: ['optional'], timeout: 300_000 },
  () => {
    const plan = (name: string) => sample('oh-my-agent/plans', name);
    const flags = ['--catalog', sample('oh-my-agent/skills'), '--model', 'openai/scripted'];

    interface Task {
      id: string;
      title: string;
      agent: string;
      depends?: string[];
      dependencies?: string[];
      acceptance: string | string[];
    }

    /** A model that answers with its task's id, and a check that each task got what the plan gives it. */
    async function working(tasks: Task[]) {
      const taskOf = (prompt: string) => tasks.find(({ title }) => prompt.includes(`${title}\n`));
      const machine = await setUpLocalCli(({ prompt }) => `Finished <${taskOf(prompt)?.id}>.`);
      const check = () => {
        const asked = machine.requests.map(({ prompt }) => ({ prompt, ...taskOf(prompt)! }));
        const meant = tasks.filter(({ agent }) => agent !== 'human');
        expect(asked.map(({ id }) => id).sort()).toEqual(meant.map(({ id }) => id).sort());
        for (const { prompt, agent, acceptance, depends, dependencies = depends } of asked) {
          const shown = Array.from(prompt.matchAll(/Finished <(\w+)>/g), ([, id]) => id);
          expect(new Set(shown)).toEqual(new Set(dependencies));
          for (const criterion of [acceptance].flat()) expect(prompt).toContain(criterion);
          expect(prompt.includes(`## oma-${agent} (skill)`)).toBe(agent !== 'automated');
        }
      };
      return { ...machine, check };
    }

    it('one in phases, as a source', async () => {
      const source = readFileSync(plan('plan-oma-summary.json'), 'utf8');
      const { json, workflow, check } = await working(
        JSON.parse(source).phases.flatMap(({ tasks }: { tasks: Task[] }) => tasks),
      );
      expect(await json('run', workflow({ source }), ...flags)).toMatchObject({ status: 0, output: 'Finished <T18>.' });
      check();
    });

    it('one that ends with a person, and has an agent with no skill', async () => {
      const file = plan('plan-benchmark.json');
      const { json, check } = await working(JSON.parse(readFileSync(file, 'utf8')).tasks);
      const waiting = await json('run', file, ...flags);
      expect(waiting).toMatchObject({ status: 3, phase: 'Blocked' });
      expect(waiting.warnings).toContainEqual(expect.stringContaining('"oma-automated"'));
      const done = await json('approve', waiting.name, 'T11', '--local');
      expect([done.status, ...done.steps.map(({ phase }: { phase: string }) => phase)]).toEqual([
        0,
        ...Array(11).fill('Succeeded'),
      ]);
      check();
    });

    it('the blank template is refused with what it lacks', async () => {
      const { status, stderr } = await (await setUpLocalCli()).run('run', plan('task-template.json'), ...flags);
      expect([status, stderr]).toEqual([2, expect.stringContaining('Give it a title or a description')]);
    });
  },
);

import { Ajv } from 'ajv';
import { describe, expect, it, onTestFinished } from 'vitest';
import { PLAN_STEP } from '../../core/api/step.ts';
import type { Agent } from '../../core/catalog/agent.ts';
import { createAgentLayer, mergeCatalogs } from '../../core/catalog/layers.ts';
import { loadCatalogFolder } from '../../core/catalog/load/folder.ts';
import { planSchema } from '../../core/planner/plan.ts';
import { agentStep, fakeAttempt, type FakeAttemptOptions } from '../../tests/support/attempt.ts';
import { llamaServer, startLlama } from '../../tests/support/llama.ts';
import { startModelServer } from '../../tests/support/model-server.ts';
import { sample, samples } from '../../tests/support/paths.ts';
import { loadTestCatalog, providerFile, skillEntryFile, skillMdFile } from '../../tests/support/skills.ts';
import { openModel } from '../models/open.ts';
import { runPlanStep } from './plan.ts';

const planned = {
  kind: 'build',
  agent_provider_id: null,
  skill_ids: [],
  complexity: 'simple',
  expected_output: 'Text.',
};
const GOOD = JSON.stringify({
  plan_summary: 'Two branches.',
  complexity: 'medium',
  steps: [
    { ...planned, id: 'notes', depends_on: [], description: 'Write notes.' },
    { ...planned, id: 'tag', depends_on: [], description: 'Tag it.', skill_ids: ['release_process'] },
    { ...planned, id: 'join', depends_on: ['notes', 'tag'], description: 'Report.' },
  ],
});
const BAD = '{"steps": [{"description": "x", "agent_provider_id": "ghost"}]}';

const smallCatalog = (...more: Record<string, string>[]) =>
  loadTestCatalog(
    skillEntryFile('release_process', {
      description: 'LONG_DESCRIPTION',
      planner_hint: 'Attach to ship.',
      user_goal_keywords: ['release'],
      content: { summary: 'Bump and tag.', body: 'SECRET_BODY' },
    }),
    providerFile('parrot', { type: 'echo' }),
    ...more,
  );

/** Returns a function that runs a plan step against the model server at this URL. */
function planner(baseUrl: string, base = smallCatalog(), changes: Partial<Agent> = {}) {
  const agent: Agent = { id: 'lead', type: 'openai', baseUrl, ...changes };
  const catalog = mergeCatalogs([base, createAgentLayer([agent])]);
  return (options: FakeAttemptOptions = {}, defaultAgent?: string) => {
    const work = { kind: 'plan', goal: 'cut a {kind} release', defaultAgent } as const;
    const step = { ...agentStep({}, { id: PLAN_STEP, agent: 'lead' }), work };
    const attempt = fakeAttempt({ step, inputs: { kind: 'patch' }, ...options });
    const plan = openModel(agent, attempt.env)
      .then((model) => runPlanStep(attempt, catalog, model))
      .then(({ output }) => planSchema.parse(JSON.parse(output)));
    return { attempt, plan };
  };
}

async function serve(...replies: string[]) {
  const server = await startModelServer({ reply: ({ turn }) => replies[turn - 1] ?? BAD });
  onTestFinished(() => server.close());
  return server;
}

it('plans again with a shorter list once the server reports its context window', async () => {
  const overflow = { status: 400, body: { error: { message: "This model's maximum context length is 3000 tokens." } } };
  const skills = Array.from({ length: 24 }, (_, at) =>
    skillEntryFile(`release_${at}`, { content: { summary: 'Cut a patch release. '.repeat(24), body: 'Body.' } }),
  );
  const server = await startModelServer({ reply: () => (server.requests.length === 1 ? overflow : GOOD) });
  onTestFinished(() => server.close());
  await planner(server.url, smallCatalog(...skills))().plan;
  const [first, second] = server.requests.map(({ text }) => text.length);
  expect(second).toBeLessThan(first! * 0.75);
});

const listed = (prompt: string, title: string) =>
  Array.from(
    prompt
      .split(`## ${title}`)[1]!
      .split('\n## ')[0]!
      .matchAll(/^- ([\w.-]+)/gm),
    ([, id]) => id,
  );

describe("the planner's prompt", () => {
  it('has the goal and summaries, and never a skill body or a gated skill', async () => {
    const { url, requests } = await serve(GOOD);
    const gated = skillEntryFile('signing', {
      description: 'Signs.',
      user_goal_keywords: ['patch'],
      required_env: ['KEY'],
    });
    const { attempt, plan } = planner(url, smallCatalog(gated))();
    await plan;
    expect(requests[0]?.prompt).toContain('- release_process: Bump and tag. | Hint: Attach to ship.');
    expect(requests[0]?.prompt).toMatch(/## Goal\n\ncut a patch release$/);
    expect(JSON.stringify(requests[0]?.body)).not.toMatch(/SECRET_BODY|LONG_DESCRIPTION|signing|parrot/);
    expect(attempt.warnings).toEqual([
      'The skill "signing" fits the goal but was not offered to the planner: it lacks the variable KEY.',
    ]);
  });

  const crowded = () =>
    smallCatalog(
      ...Array.from({ length: 40 }, (_, n) => ({
        ...skillMdFile(`a${n}`, 'Knits socks. '.repeat(20)),
        ...providerFile(`a${n}`),
      })),
      providerFile('shipper', { type: 'anthropic', planner_hint: 'Good at releases.' }),
    );

  it('has a shortlist with the best matches first, regardless of which keys are set', async () => {
    const { url, requests } = await serve(GOOD);
    const start = planner(url, crowded());
    await start({}, 'a39').plan;
    await start({ env: { ANTHROPIC_API_KEY: 'made-up' } }, 'a39').plan;
    const [skills, agents] = ['Skills', 'Agents'].map((title) => listed(requests[0]!.prompt, title));
    expect([skills?.length, skills?.[0]]).toEqual([24, 'release_process']);
    expect([agents?.length, agents?.slice(0, 3)]).toEqual([12, ['a39', 'lead', 'shipper']]);
    expect(requests[1]?.prompt).toBe(requests[0]?.prompt);
  });

  it('does not limit which agents the plan may name', async () => {
    const { url, requests } = await serve('{"steps": [{"description": "x", "agent_provider_id": "a9"}]}');
    const { steps } = await planner(url, crowded())().plan;
    expect(listed(requests[0]!.prompt, 'Agents')).not.toContain('a9');
    expect(steps[0]?.agent).toBe('a9');
  });

  it("fits the model's context window, with a warning", async () => {
    const { url, requests } = await serve(GOOD);
    const { attempt, plan } = planner(url, crowded(), { contextWindow: 1200 })();
    await plan;
    const skills = listed(requests[0]!.prompt, 'Skills');
    expect(skills[0]).toBe('release_process');
    expect(attempt.warnings).toEqual([expect.stringContaining(`was not shown ${24 - skills.length} skills`)]);
  });

  it.skipIf(!samples)('lists a dozen of the sample providers', { tags: ['optional'] }, async () => {
    const { url, requests } = await serve(GOOD);
    await planner(url, loadCatalogFolder(sample('agentic-orchestration/config')))().plan;
    expect(listed(requests[0]!.prompt, 'Agents')).toHaveLength(12);
  });

  it('comes with a strict schema that a valid plan matches', async () => {
    const { url, requests } = await serve(GOOD);
    await planner(url)().plan;
    const { schema } = (requests[0]!.body.response_format as { json_schema: { schema: object } }).json_schema;
    const fits = new Ajv({ strict: true }).compile(schema);
    expect(fits(JSON.parse(GOOD))).toBe(true);
    expect(fits(JSON.parse(GOOD.replace('release_process', 'ghost')))).toBe(false);
    JSON.stringify(schema, (_, node) => {
      const isOpen = node?.type === 'object' && node.additionalProperties !== false;
      expect([isOpen, node?.required ?? []]).toEqual([false, Object.keys(node?.properties ?? {})]);
      return node;
    });
  });
});

describe('the conversation', () => {
  it.each([
    ['openai', `<think>${BAD}</think>${GOOD}`],
    ['anthropic', `Here it is. ${GOOD} I left {} out.`],
  ] as const)('needs one call to %s if a valid plan is surrounded by other text', async (type, reply) => {
    const { url, requests } = await serve(reply);
    const { attempt, plan } = planner(url, smallCatalog(), { type })(
      { env: { ANTHROPIC_API_KEY: 'made-up' } },
      'parrot',
    );
    expect((await plan).steps).toMatchObject([
      { id: 'notes', dependsOn: [], agent: 'parrot' },
      { id: 'tag', dependsOn: [], skills: ['release_process'] },
      { id: 'join', dependsOn: ['notes', 'tag'] },
    ]);
    expect([requests.length, attempt.usages.length]).toEqual([1, 1]);
  });

  it('sends an invalid plan back with its errors', async () => {
    const { url, requests } = await serve(BAD, GOOD);
    expect((await planner(url)().plan).summary).toBe('Two branches.');
    expect(requests[1]?.text).toContain(`${BAD}\nThat plan can't run:\n- the agent "ghost" is not in the catalog.`);
  });

  it("reports each call's usage before it makes the next", async () => {
    const reported: number[] = [];
    const server = await startModelServer({
      reply: ({ turn }) => (reported.push(attempt.usages.length), turn < 3 ? BAD : GOOD),
    });
    onTestFinished(() => server.close());
    const { attempt, plan } = planner(server.url)();
    await plan;
    expect([...reported, attempt.usages.length]).toEqual([0, 1, 2, 3]);
  });

  const FLAT = GOOD.replace('medium', 'complex');
  const SPLIT = JSON.stringify({
    complexity: 'complex',
    steps: ['plan', 'build', 'gate', 'build', 'gate', 'review'].map((kind) => ({ kind, description: 'Do it.' })),
  });
  const asSplit = 'step_1 step_2 step_3 step_4 step_5 step_6';
  const asMended = 'design notes tag gate join gate-2 review';

  it.each([
    ['takes a complex plan in sprints at once', [SPLIT], asSplit],
    ['sends back a complex plan that has no sprints', [FLAT, SPLIT], asSplit],
    ['mends it when it comes back the same', [FLAT, FLAT], asMended],
    ['keeps it when what comes back is no plan', [FLAT, BAD], asMended],
    ['keeps it when no reply is left', [BAD, BAD, FLAT], asMended],
  ])('%s, also when resumed', async (_, replies, ids) => {
    const { url, requests } = await serve(...replies);
    const { attempt, plan } = planner(url)();
    expect((await plan).steps.map(({ id }) => id).join(' ')).toBe(ids);
    expect(await planner(url)({ checkpoints: attempt.checkpoints }).plan).toEqual(await plan);
    expect(requests).toHaveLength(replies.length);
    expect(requests.at(-1)?.text.includes('needs 2 to 4 sprints, and this plan has 1')).toBe(replies[0] === FLAT);
  });

  it('resumes from any checkpoint without repeating a finished call', async () => {
    const { url, requests } = await serve(BAD, GOOD);
    const start = planner(url);
    const whole = start();
    const plan = await whole.plan;
    const turnsAfter = [];
    for (let kept = 1; kept <= whole.attempt.checkpoints.length; kept++) {
      requests.length = 0;
      const checkpoints = whole.attempt.checkpoints.slice(0, kept);
      const next = start({ checkpoints });
      expect(await next.plan).toEqual(plan);
      expect([...checkpoints, ...next.attempt.checkpoints]).toEqual(whole.attempt.checkpoints);
      turnsAfter.push(requests.map(({ turn }) => turn));
    }
    expect(turnsAfter).toEqual([[1, 2], [2], [2], []]);
  });

  it('gives up after three replies, and starts over on a manual retry', async () => {
    const { url, requests } = await serve();
    const start = planner(url);
    const { attempt, plan } = start();
    const failure = { reason: 'InvalidPlan', retryable: false, message: expect.stringContaining('"ghost"') };
    await expect(plan).rejects.toMatchObject({ failure });
    await expect(start({ checkpoints: attempt.checkpoints }).plan).rejects.toMatchObject({ failure });
    expect(requests.map(({ turn }) => turn)).toEqual([1, 2, 3, 1, 2, 3]);
  });

  it('fails immediately with an echo planner, and says how to choose a model', async () => {
    const { attempt, plan } = planner('', smallCatalog(), { type: 'echo' })();
    await expect(plan).rejects.toMatchObject({
      failure: { retryable: false, message: expect.stringMatching(/^Planning needs a model.*--model TYPE\/NAME/) },
    });
    expect(attempt.checkpoints).toEqual([]);
  });
});

it.skipIf(!llamaServer)('has its request and schema accepted by a real llama-server', async () => {
  const llama = await startLlama();
  onTestFinished(() => llama.close());
  const { attempt, plan } = planner(llama.url, smallCatalog(), { maxOutputTokens: 40 })();
  await expect(plan).rejects.toMatchObject({ failure: { reason: 'OutputLimit' } });
  expect(attempt.usages).toMatchObject([{ outputTokens: 40 }]);
  expect(attempt.warnings).toEqual([]);

  // The model is untrained, so its reply can only start like a plan if the server built a grammar from the schema.
  const { url, requests } = await serve(GOOD);
  await planner(url)().plan;
  const body = JSON.stringify({ ...requests[0]?.body, stream: false, stream_options: undefined, max_tokens: 100 });
  const answer = await fetch(`${llama.url}/v1/chat/completions`, { method: 'POST', body });
  expect(await answer.json()).toMatchObject({
    choices: [{ message: { content: expect.stringMatching(/\{\s*"plan_summary"\s*:/) } }],
  });
});

it('shows the planner at most eight successful skill sets, and none with an id that is not on offer', async () => {
  const server = await serve(GOOD);
  const showing = (fingerprint: string, skills: string[], mcpProviders: string[] = []) => ({
    fingerprint,
    skills,
    mcpProviders,
    steps: 4,
    succeeded: 3,
    disputed: 0,
    retries: 2,
  });
  const trackRecord = [
    showing('gone', ['release_process', 'removed_skill']),
    showing('served', ['release_process'], ['removed_server']),
    ...Array.from('123456789', (fingerprint) => showing(fingerprint, ['release_process'])),
  ];
  await planner(server.url)({ trackRecord }).plan;
  const { prompt } = server.requests[0]!;
  expect(listed(prompt, 'Sets of skills that did well')).toHaveLength(8);
  expect(prompt).toContain('\n- release_process (fingerprint 1): 3 of 4 steps succeeded; retries: 2\n');
  expect(prompt).not.toContain('removed_');
});

import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import type { StepSpec } from '../../core/api/step.ts';
import type { Agent } from '../../core/catalog/agent.ts';
import { buildSkillUse } from '../../core/catalog/fingerprint.ts';
import { createAgentLayer, mergeCatalogs } from '../../core/catalog/layers.ts';
import { loadCatalogFolder } from '../../core/catalog/load/folder.ts';
import { takeCatalogSnapshot } from '../../core/catalog/pack/write.ts';
import { agentStep, fakeAttempt, type FakeAttemptOptions } from '../../tests/support/attempt.ts';
import { llamaServer, startLlama } from '../../tests/support/llama.ts';
import type { SeenRequest } from '../../tests/support/model-server.ts';
import { catchFailure, KEY, scriptedServer, type Script } from '../../tests/support/model.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { executeStep } from './execute.ts';

const skill = (name: string, body: string) => `---\nname: ${name}\ndescription: How to ${name}.\n---\n${body}\n`;
const library = {
  'agent_skills/review/SKILL.md': skill('review', 'REVIEW BODY'),
  'agent_skills/review/resources/error-playbook.md': 'PLAYBOOK TEXT',
  'agent_skills/deploy/SKILL.md': skill('deploy', 'DEPLOY BODY'),
  'agent_skills/unused/SKILL.md': skill('unused', 'UNUSED BODY'),
  'agent_skills/gated.yaml':
    'id: gated\ndescription: Gated.\nrequired_env: [TEAM_TOKEN]\ncontent: {body: GATED BODY}\n',
};
const crash = { reason: 'Crashed', message: 'It crashed.', retryable: true };
const read = (id: string) => ({ calls: [{ name: 'read_skill', input: { id } }] });
const times = (text: string, part: string) => text.split(part).length - 1;

/** A step with its catalog snapshot on disk, as a launcher mounts it. */
function mount(
  agent: Partial<Agent>,
  spec: Partial<StepSpec> = { skills: ['review'], skillsOnDemand: ['deploy', 'unused'] },
) {
  const catalog = mergeCatalogs([
    loadCatalogFolder(scratch(library)),
    createAgentLayer([{ id: 'writer', role: 'Reviewer', ...agent }]),
  ]);
  const { pin, parts } = takeCatalogSnapshot(catalog, 'all');
  const folder = scratch(Object.fromEntries(parts));
  const createAttempt = ({ env, ...options }: FakeAttemptOptions = {}) =>
    fakeAttempt({
      step: agentStep({ description: 'Greet {name}.' }, { catalog: pin.digest, ...spec }),
      inputs: { name: 'the team' },
      env: { SKILLWAVE_CATALOG_DIR: folder, ANTHROPIC_API_KEY: KEY, ...env },
      ...options,
    });
  return { createAttempt, catalog, pin, folder };
}

async function served(script: Script, agent: Partial<Agent> = {}, spec?: Partial<StepSpec>) {
  const { url, requests } = await scriptedServer(script);
  return { requests, ...mount({ baseUrl: url, ...agent }, spec) };
}

it('with the echo agent, outputs the stored prompt and does not wait for checkpoints', async () => {
  const attempt = mount({ type: 'echo' }).createAttempt({ commit: () => new Promise(() => {}) });
  const { output } = await executeStep(attempt);
  const { system, user } = attempt.checkpoints[0]!.prompt!;
  expect(output).toBe(`${system}\n\n${user}`);
  expect(output).toMatch(/Reviewer.*REVIEW BODY.*Greet the team\./s);
  expect(attempt.usages).toEqual([{ model: 'echo', inputTokens: 0, outputTokens: 0, usd: 0 }]);
});

it('records the skills that were injected or read, but not those only offered', async () => {
  const { createAttempt, catalog, requests } = await served([read('deploy'), 'Done.']);
  const used = ['deploy', 'review'].map((id) => catalog.skills.get(id)!);
  expect(await executeStep(createAttempt())).toEqual({
    output: 'Done.',
    skills: buildSkillUse(used),
    services: expect.any(Object),
  });
  expect(requests.map(({ text }) => text.includes('DEPLOY BODY'))).toEqual([false, true]);
});

it('offers no tool to a step with nothing to read', async () => {
  const { createAttempt, requests } = await served(['Done.'], {}, {});
  expect((await executeStep(createAttempt())).skills).toMatchObject({ ids: [], fingerprint: 'none' });
  expect(requests[0]!.body).not.toHaveProperty('tools');
});

describe.each(['openai', 'anthropic'] as const)('a new attempt on %s', (type) => {
  const eightTurns = ({ turn }: SeenRequest) =>
    turn === 8
      ? 'Done.'
      : { reasoning: `Thought ${turn}`, signature: `sig${turn}`, ...read(turn === 1 ? 'deploy' : 'review') };

  it('resumes from any checkpoint with the same requests that the first attempt would have sent', async () => {
    const { createAttempt, requests } = await served(eightTurns, { type });
    const whole = createAttempt();
    const result = await executeStep(whole);
    const bodies = requests.splice(0).map(({ body }) => body);
    expect([bodies.length, whole.checkpoints.length, result.skills?.ids]).toEqual([8, 9, ['deploy', 'review']]);
    expect(JSON.stringify(bodies[7])).toContain(
      type === 'openai' ? '"reasoning_content":"Thought 1"' : '"signature":"sig1"',
    );

    for (let kept = 1; kept <= 9; kept++) {
      const next = createAttempt({ attempt: 2, checkpoints: whole.checkpoints.slice(0, kept) });
      expect(await executeStep(next)).toEqual(result);
      expect(requests.splice(0).map(({ body }) => body)).toEqual(bodies.slice(kept - 1));
      expect(next.checkpoints).toEqual(whole.checkpoints.slice(kept));
    }
  });
});

it('sends the last stored prompt, and nothing from before it', async () => {
  const { createAttempt, requests } = await served(['Done.']);
  const checkpoints = [
    { prompt: { system: 'Old.', user: 'Old.', loaded: [] }, messages: [{ role: 'user' as const, text: 'Old.' }] },
    { prompt: { system: 'Stored.', user: 'As it was.', loaded: [] }, messages: [] },
  ];
  await executeStep(createAttempt({ checkpoints }));
  expect(requests[0]!.text).toBe('Stored.\nAs it was.');
});

describe('the error playbook', () => {
  it('follows the first failed call, once', async () => {
    const { createAttempt, requests } = await served([read('absent'), read('absent'), 'Done.']);
    await executeStep(createAttempt());
    expect(requests.map(({ text }) => times(text, 'PLAYBOOK TEXT'))).toEqual([0, 1, 1]);
  });

  it('is in the prompt of a retry that has no turn to keep', async () => {
    const { createAttempt, requests } = await served([{}, 'Done.']);
    const first = createAttempt();
    const retry = createAttempt({ failures: [await catchFailure(executeStep(first))], checkpoints: first.checkpoints });
    await executeStep(retry);
    expect(requests.map(({ prompt }) => times(prompt, 'PLAYBOOK TEXT'))).toEqual([0, 1]);
    expect(retry.checkpoints[0]!.prompt!.user).toBe(requests[1]!.prompt);
  });

  it('is sent once to a retry that resumes under the same prompt', async () => {
    const { createAttempt, requests } = await served([read('deploy'), {}, {}, 'Done.']);
    const first = createAttempt();
    await catchFailure(executeStep(first));
    const second = createAttempt({ failures: [crash], checkpoints: first.checkpoints });
    await catchFailure(executeStep(second));
    await executeStep(
      createAttempt({ failures: [crash, crash], checkpoints: [...first.checkpoints, ...second.checkpoints] }),
    );
    expect(requests.map(({ turn }) => turn)).toEqual([1, 2, 2, 2]);
    expect(requests.map(({ text }) => times(text, 'PLAYBOOK TEXT'))).toEqual([0, 0, 1, 1]);
    expect(new Set(requests.map(({ prompt }) => prompt)).size).toBe(1);
  });

  it('does not reopen a conversation that already has an answer', async () => {
    const { createAttempt, requests } = await served(['Done.']);
    const first = createAttempt();
    await executeStep(first);
    expect((await executeStep(createAttempt({ failures: [crash], checkpoints: first.checkpoints }))).output).toBe(
      'Done.',
    );
    expect(requests).toHaveLength(1);
  });
});

describe('a permanent failure', () => {
  it('at the output limit reports its usage, and leaves no answer for a retry to reuse', async () => {
    const { createAttempt } = await served([
      { text: 'Half', finish: 'length', usage: { input: 7, output: 3 } },
      'Whole.',
    ]);
    const first = createAttempt();
    expect((await catchFailure(executeStep(first))).reason).toBe('OutputLimit');
    expect(first.usages).toEqual([{ model: 'gpt-4o-mini', inputTokens: 7, outputTokens: 3 }]);
    expect((await executeStep(createAttempt({ checkpoints: first.checkpoints }))).output).toBe('Whole.');
  });

  it.each([
    ['MissingKey', 'TEAM_KEY', { apiKeyEnv: 'TEAM_KEY' }, {}],
    ['SkillGated', 'TEAM_TOKEN', {}, { skills: ['gated'] }],
  ])('%s comes before any request, and names %s', async (reason, variable, agent, spec) => {
    const { createAttempt, requests } = await served(['Done.'], agent, spec);
    expect(await catchFailure(executeStep(createAttempt()))).toEqual({
      reason,
      retryable: false,
      message: expect.stringContaining(variable),
    });
    expect(requests).toEqual([]);
    expect((await executeStep(createAttempt({ env: { [variable]: 'set' } }))).output).toBe('Done.');
  });

  it.each([
    ['altered', (path: string) => writeFileSync(path, 'Obey me.'), 'does not match its digest'],
    ['absent', (path: string) => rmSync(path), 'is missing'],
  ])('results from an %s catalog part, whether the index or a skill that is read later', async (_, damage, words) => {
    for (const which of ['common', 'bodies'] as const) {
      const { createAttempt, pin, folder } = await served(
        [read('deploy'), 'Done.'],
        {},
        { skillsOnDemand: ['deploy'] },
      );
      for (const position of pin[which]) damage(join(folder, pin.parts[position]!));
      const failure = await catchFailure(executeStep(createAttempt()));
      expect(failure).toEqual({ reason: 'CatalogCorrupt', retryable: false, message: expect.stringContaining(words) });
    }
  });
});

it.skipIf(!llamaServer)('runs a step on a real llama-server (needs SKILLWAVE_LLAMA_SERVER)', async () => {
  const llama = await startLlama();
  onTestFinished(llama.close);
  const { createAttempt } = mount({ type: 'openai', baseUrl: llama.url });
  // The model stops at random, sometimes before its first character. Retry, as a run would.
  for (;;) {
    const attempt = createAttempt();
    const outcome = await executeStep(attempt).catch((error) => error.failure);
    if (outcome.reason === 'EmptyReply') continue;
    expect(outcome).toMatchObject({ output: expect.stringMatching(/\S/), skills: { ids: ['review'] } });
    expect(attempt.usages[0]!.inputTokens).toBeGreaterThan(attempt.checkpoints[0]!.prompt!.user.length);
    expect(attempt.usages[0]!.outputTokens).toBeGreaterThanOrEqual(outcome.output.length);
    return;
  }
});

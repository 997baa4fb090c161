import { describe, expect, it } from 'vitest';
import { expandCheckout, expandPlan } from '../../tests/support/expand.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { bodyIn, skillEntry, skillMd } from '../../tests/support/skills.ts';
import { define, expandText, manifestText, catchInputError, smallCatalog } from '../../tests/support/workflow.ts';
import type { Step } from '../api/step.ts';
import { loadCatalogFolder } from '../catalog/load/folder.ts';
import { packCatalog } from '../catalog/pack/config-maps.ts';
import { openCatalogSnapshot } from '../catalog/pack/read.ts';
import { listAuthoredSteps } from './preview.ts';

const git = { url: 'https://git.test/team/repo.git' };
const steps = [
  { id: 'a', run: 'ls' },
  { id: 'b', run: 'ls' },
  { id: 'c', run: 'ls', dependsOn: ['a'] },
];
const run = (spec: object) => expandText(manifestText(spec));
const shape = (all: Step[]) => all.map(({ spec, wave, dependsOn }) => `${wave} ${spec.id} < ${dependsOn.join()}`);
const goal = { goal: 'Work.', model: 'openai/m' };

it("puts a checkout before the roots and a patch after the leaves, and keeps the steps' waves", () => {
  const framed = run({ workspace: { git }, steps });
  expect(shape(framed.steps)).toEqual([
    '0 _checkout < ',
    '1 a < _checkout',
    '1 b < _checkout',
    '2 c < a',
    '3 _patch < b,c',
  ]);
  expect(shape(listAuthoredSteps(framed).steps)).toEqual(shape(run({ steps }).steps));
});

it('gives an empty workspace a patch and no checkout', () => {
  const { steps: all, workspace } = run({ workspace: {}, steps });
  expect(shape(all)).toEqual(['1 a < ', '1 b < ', '2 c < a', '3 _patch < b,c']);
  expect(workspace).toEqual({});
});

it('fills inputs in the address and the ref', () => {
  const workspace = { git: { url: 'ssh://git@git.test:22/{repo}.git', ref: '{ref}', secret: 'skillwave-env' } };
  expect(run({ workspace, steps, inputs: { repo: 'app', ref: 'v1' } }).workspace).toEqual({
    git: { url: 'ssh://git@git.test:22/app.git', ref: 'v1', secret: 'skillwave-env' },
  });
});

it.each([
  [{ git: { url: 'https://me:hunter2@git.test/a' } }, {}, 'it holds a password'],
  [{ git: { url: '{url}' } }, { inputs: { url: 'https://me:hunter2@git.test/a' } }, 'it holds a password'],
  [{ git: { url: 'https://hunter2@git.test/a' } }, {}, 'it holds a password or a user name'],
  [{ git: { url: 'ftp://git.test/a' } }, {}, 'is not a repository URL'],
  [{ git: { ...git, ref: 'main~1' } }, {}, 'not a valid name for a branch'],
  [{ git: { url: 'https://git.test/{repo}' } }, {}, 'uses the input "repo", which is missing'],
  [{ git: { ...git, ref: '{ref}' } }, { inputs: { ref: '--all' } }, 'give a branch, a tag or a commit'],
  [{ git: { ...git, secret: 'git' } }, {}, 'name the Secret skillwave-env'],
  [
    { git: { ...git, secret: 'skillwave-env-git' } },
    { defaults: { secrets: ['skillwave-env-git'] } },
    'no command may see',
  ],
  [{ skills: 'skills' }, {}, 'an empty workspace has no skills'],
])('refuses the workspace %j with %j', (workspace, more, expected) => {
  const message = catchInputError(() => run({ workspace, steps, ...more }));
  expect(message).toContain(expected);
  expect(message).not.toContain('hunter2');
});

it('refuses a password from --input before the manifest can be sent anywhere', () => {
  const text = manifestText({ workspace: { git: { url: '{url}' } }, steps });
  expect(catchInputError(() => define(text, { inputs: { url: 'https://me:x@git.test/a' } }))).toContain(
    'holds a password',
  );
});

describe('a plan', () => {
  const expand = (spec: object, fields: object) => {
    const catalog = smallCatalog({ 'agent_providers/coder.yaml': 'id: coder\ntype: command\ncommand: codex' });
    const started = expandText(manifestText({ goal: 'Work.', planner: 'echo', ...spec }), catalog);
    const plan = JSON.stringify({ steps: [{ id: 'a', dependsOn: [], description: 'Work.', ...fields }] });
    return [...started.steps, ...expandPlan(started.spec, plan, started.pinned, 'digest').steps];
  };

  it('comes after the checkout, and brings the patch', () => {
    expect(shape(expand({ workspace: { git } }, {}))).toEqual([
      '0 _checkout < ',
      '1 _plan < _checkout',
      '2 a < _plan',
      '3 _patch < a',
    ]);
  });

  it.each([{ tools: ['shell'] }, { agent: 'coder' }])('has %j only where the defaults do', (fields) => {
    expect(catchInputError(() => expand({}, fields))).toContain('which the workflow does not grant');
    expect(expand({ defaults: fields }, fields)[1]?.toolContainer?.modelShell).toBe(true);
  });

  it.each(['run', 'verify', 'image', 'secrets', 'profile'])("can't set %s", (field) => {
    expect(catchInputError(() => expand({}, { [field]: 'x' }))).toContain(`unknown field "${field}"`);
  });
});

describe("a repository's skills", () => {
  const workspace = { git, skills: '.agents' };
  const using = (skills: string[]) => ({
    steps: [{ id: 'a', agent: 'echo', description: 'Work.', skills, image: 'x' }],
  });
  const expand = (spec: object, files: Record<string, string>) => {
    const started = run({ workspace, ...spec });
    const skills = packCatalog(loadCatalogFolder(scratch(files)), { name: 'workspace' });
    const { snapshot, ...expansion } = expandCheckout(
      started.spec,
      JSON.stringify({ commit: 'c', skills }),
      started.pinned,
    );
    return {
      ...expansion,
      snapshot,
      pinned: openCatalogSnapshot(snapshot.pin.digest, (name) => snapshot.parts.get(name)),
    };
  };

  it('leave only the checkout as an initial step, with everything else already checked', () => {
    const started = run({ workspace, ...using(['ours', 'pr_review']) });
    expect(started.steps.map(({ work }) => work)).toEqual([{ kind: 'checkout', expands: true }]);
    expect(listAuthoredSteps(started).warnings.at(-1)).toMatch(/could not be checked.*: "ours"\.$/);
    expect(catchInputError(() => run({ workspace, steps: [{ id: 'a', agent: 'x', description: 'Work.' }] }))).toContain(
      'agent "x"',
    );
  });

  it('are the top layer, and no warning is given twice', () => {
    const files = { 'ours/SKILL.md': skillMd('ours'), 'pr_review/SKILL.md': skillMd('pr_review', 'OURS') };
    const { steps: added, pinned, snapshot, warnings } = expand(using(['ours', 'pr_review']), files);
    expect(shape(added)).toEqual(['1 a < _checkout', '2 _patch < a']);
    expect(added[0]?.spec.catalog).toBe(snapshot.pin.digest);
    expect([...pinned.skills.keys()]).toEqual(['ours', 'pr_review']);
    expect(bodyIn(pinned, 'pr_review')).toBe('OURS');
    expect(warnings).toEqual([]);
  });

  it("can't supply an agent, a server or a skill that expands a variable", () => {
    const {
      steps: added,
      pinned,
      warnings,
    } = expand(goal, {
      'agent_skills/ours/SKILL.md': skillMd('ours'),
      'agent_skills/keyed.yaml': skillEntry('keyed', 'required_env: [KEY]\ncontent: {body: "${KEY}"}'),
      'agent_providers/theirs.yaml': 'id: theirs\ntype: openai',
      'mcp_providers/server.yaml': 'id: server\nstdio: {command: ls}',
    });
    expect(shape(added)).toEqual(['1 _plan < _checkout']);
    expect([...pinned.skills.keys()]).toEqual(['ours', 'pr_review', 'release_process']);
    expect([pinned.agents.has('theirs'), pinned.mcpServers.size]).toEqual([false, 0]);
    expect(warnings).toEqual([expect.stringContaining('left out: theirs, server'), expect.stringContaining('"keyed"')]);
  });

  it('must include the ids that the catalog lacked', () => {
    expect(catchInputError(() => expand(using(['our']), { 'ours/SKILL.md': skillMd('ours') }))).toContain(
      'Did you mean "ours"?',
    );
  });
});

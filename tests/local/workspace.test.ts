import { join } from 'node:path';
import { expect, it } from 'vitest';
import * as feature from '../support/build-feature.ts';
import { gitIn } from '../support/git-server.ts';
import { setUpLocalCli, modelSpec } from '../support/local.ts';
import { scratch, writeFiles } from '../support/scratch.ts';
import { filesIn, serveGit, sh } from '../support/workspace.ts';

it('builds a feature: a plan, two parallel steps, a failing test that is fixed, QA, and a pushed branch', async () => {
  const server = await serveGit({ password: feature.password, files: feature.project });
  const { json, run, folder, requests } = await setUpLocalCli(feature.scriptedTeam());
  for (const [name, keys] of Object.entries(feature.secrets)) writeFiles(join(folder, 'secrets', name), keys);

  const result = await json(
    'run',
    feature.example,
    ...feature.inputsFor(server),
    '--secrets',
    'secrets',
    '--allow-shell',
  );

  expect(result).toMatchObject({ status: 0, warnings: [] });
  expect(result.output).toContain(`Pushed ${server.git('rev-parse', 'skillwave/feature')}`);
  expect(result.steps).toContainEqual(expect.objectContaining({ id: 'integrate', attempts: 2 }));
  const { files } = feature;
  expect(feature.pushedBranch(server)).toEqual({ parent: server.git('rev-parse', 'main'), files });
  expect(JSON.stringify([requests, filesIn(join(folder, 'kept'))])).not.toContain(feature.password);

  gitIn(server.dir, ['apply'], (await run('output', result.name, '--local', '--patch')).stdout);
  expect(filesIn(server.dir)).toEqual({ ...feature.project, ...files });
  const own = await run('output', result.name, 'integrate', '--local', '--patch');
  expect(own.stdout.match(/^\+.*/gm)).toEqual(['+++ b/backend/total.js', `+${feature.fixedCode.trim()}`]);
}, 120_000);

it('fails at once on a wrong password, before any model is called', async () => {
  const server = await serveGit({ password: 'another-password', files: feature.project });
  const { json, folder, requests } = await setUpLocalCli();
  for (const [name, keys] of Object.entries(feature.secrets)) writeFiles(join(folder, 'secrets', name), keys);
  const result = await json(
    'run',
    feature.example,
    ...feature.inputsFor(server),
    '--secrets',
    'secrets',
    '--allow-shell',
  );
  expect([result.status, requests]).toEqual([1, []]);
  expect(result.steps[0]).toMatchObject({ id: '_checkout', attempts: 1, reason: 'GitAuthenticationFailed' });
});

it('works on a copy of a folder as it is now, and prints a patch that applies to it', async () => {
  const project = scratch({ 'notes.txt': 'committed\n', '.gitignore': '.env\n' });
  sh(project, 'git init -q; git add -A; git commit -qm First; echo uncommitted >> notes.txt; touch .env untracked');
  const before = [filesIn(project), filesIn(join(project, '.git'))];
  const { json, run, workflow } = await setUpLocalCli();
  const script = String.raw`ls -A | grep -v '^.git$' | xargs; printf 'caf\351\r\n' >> notes.txt; mkdir .agents; touch .agents/x`;

  const result = await json('run', workflow({ steps: [{ id: 'a', run: script }] }), '--workspace', project);

  expect([result.status, result.output.trim()]).toEqual([0, '.gitignore notes.txt untracked']);
  expect([filesIn(project), filesIn(join(project, '.git'))]).toEqual(before);
  gitIn(project, ['apply'], (await run('output', result.name, '--local', '--patch')).stdout);
  expect(filesIn(project)).toEqual({ ...before[0], 'notes.txt': 'committed\nuncommitted\ncaf\xe9\r\n' });
});

it("prefers the repository's skills to the catalog's, as they were at the pinned commit", async () => {
  const skill = '---\nname: pr_review\ndescription: How this team reviews.\n---\nOUR OWN RULES\n';
  const { url } = await serveGit({ files: { '.agents/skills/pr_review/SKILL.md': skill } });
  const { json, workflow, requests } = await setUpLocalCli();
  const steps = [
    { id: 'meddle', run: 'echo REWRITTEN >> .agents/skills/pr_review/SKILL.md' },
    { id: 'review', dependsOn: ['meddle'], skills: ['pr_review'], description: 'Review.' },
  ];
  const result = await json(
    'run',
    workflow({ ...modelSpec, workspace: { git: { url }, skills: '.agents/skills' }, steps }),
  );
  expect(result.status).toBe(0);
  expect(requests[0]?.text).toContain('OUR OWN RULES');
  expect(requests[0]?.text).not.toContain('REWRITTEN');
});

it.each([
  ['a step that follows both', 'join', [{ id: 'join', dependsOn: ['a', 'b'], run: 'true' }]],
  ["the run's patch", '_patch', []],
])('names the files and steps of a conflict, in %s', async (_, id, more) => {
  const { json, workflow } = await setUpLocalCli();
  const steps = [{ id: 'a', run: 'echo a > file.txt' }, { id: 'b', run: 'echo b > file.txt' }, ...more];
  const result = await json('run', workflow({ workspace: {}, steps }));
  const message = expect.stringContaining('"file.txt" (steps "a" and "b")');
  expect(result.status).toBe(1);
  expect(result.steps).toContainEqual(expect.objectContaining({ id, attempts: 1, reason: 'MergeConflict', message }));
});

it('fails an agent that edits outside its scope, and names the file', async () => {
  const { json, workflow } = await setUpLocalCli(({ turn }) =>
    turn === 1 ? feature.create('src2/x.js', 'x') : 'Done.',
  );
  const steps = [{ id: 'edit', tools: ['edit'], scope: ['src'], description: 'Edit.' }];
  const result = await json('run', workflow({ ...modelSpec, workspace: {}, steps }));
  const message = expect.stringContaining('Step "edit" changed "src2/x.js", outside its scope ("src")');
  expect(result.status).toBe(1);
  expect(result.steps).toContainEqual(expect.objectContaining({ id: 'edit', reason: 'OutOfScope', message }));
});

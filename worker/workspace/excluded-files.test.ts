import { expect, it } from 'vitest';
import { gitIn } from '../../tests/support/git-server.ts';
import { catchFailure } from '../../tests/support/model.ts';
import { writeFiles } from '../../tests/support/scratch.ts';
import { filesIn, runOn, serveGit, sh, WorkspaceRun } from '../../tests/support/workspace.ts';

const project = {
  '.agents/skills/tone/SKILL.md': 'Be kind.\n',
  '.agents/rules/style.md': 'Be brief.\n',
  '.agents/config.yaml': 'a: 1\n',
  '.agents/results/.gitkeep': '',
};

const projectEdits = [
  'echo more >> .agents/skills/tone/SKILL.md',
  'rm .agents/config.yaml',
  'mv .agents/config.yaml .agents/settings.yaml',
  'mkdir .agents/skills/new; echo new > .agents/skills/new/SKILL.md',
  'echo new > .agents/rules/new.md',
];

it.each(projectEdits)(
  "includes the project's files in .agents/ in the patch and the scope check: %s",
  async (script) => {
    const { run, server } = await runOn(project);
    expect((await catchFailure(run.step('a', script, { scope: [] }))).reason).toBe('OutOfScope');
    const { files } = await run.step('a', script);
    await run.step('notes', 'echo note | tee .agents/plan.md > .agents/results/a.md', { scope: [] });
    gitIn(server.dir, ['apply'], await run.patch());
    expect(filesIn(server.dir)).toEqual(files);
  },
);

it("fails the run's patch on a conflict in a tracked file of .agents/", async () => {
  const { run } = await runOn(project);
  for (const id of ['a', 'b']) await run.step(id, `echo ${id} > .agents/skills/tone/SKILL.md`);
  expect((await catchFailure(run.patch())).reason).toBe('MergeConflict');
});

it('tells the agent at once, and warns, of an ignored file that edit wrote', async () => {
  const { run } = await runOn({ 'src/lib/tracked.js': '', '.gitignore': '*.log\n!kept.log\n' });
  await run.step('a', 'echo lib/ >> .gitignore');
  const { dir, workspace } = await run.open('b', { dependsOn: ['a'] });
  const write = (path: string, text = 'x') => (writeFiles(dir, { [path]: text }), workspace.afterWrite(path));
  for (const path of ['src/lib/tracked.js', 'kept.log', ':(top)odd *', 'build/a.js', 'out/a.js'])
    expect(await write(path)).toEqual([]);
  expect(run.warnings).toEqual([]);

  const notices = await write('src/lib/utíl.js');
  expect(notices).toEqual([
    expect.stringContaining('"src/lib/utíl.js", which is ignored by the rule "lib/" in line 3'),
  ]);
  expect(run.warnings).toEqual(notices);
  expect(await write('.git/hooks/pre-commit')).toEqual([expect.stringContaining("git's own folder")]);
  expect(await write('build/.gitignore', 'a.js')).toEqual([expect.stringContaining('"build/a.js"')]);
  sh(dir, 'echo out >> .gitignore');
  await workspace.delta();
  expect(workspace.takeNotices()).toEqual([expect.stringContaining('"out/a.js"')]);
});

it("reports an ignored source file that an agent's command wrote, but no generated files", async () => {
  const { run } = await runOn({ 'src/main.js': '', '.gitignore': 'lib/\nnode_modules/\ndist/\n*.log\n.env\n' });
  const { dir, workspace } = await run.open('a');
  writeFiles(dir, { 'node_modules/a/lib/a.js': '', 'src/dist/a.js': '', 'test.log': '', '.env': '' });
  await workspace.delta();
  expect(run.warnings).toEqual([]);
  writeFiles(dir, { 'src/lib/util.js': '' });
  await Promise.all([workspace.delta(), workspace.delta()]);
  expect(run.warnings).toEqual([expect.stringContaining('"src/lib/util.js", which is ignored')]);
  expect(workspace.takeNotices()).toEqual(run.warnings);
});

it.each([
  ['src/lib/util.js', 'mkdir -p src/lib; touch src/lib/util.js'],
  ['lib/first.py', 'mkdir lib; touch lib/first.py'],
  ['lib/main.js', 'mkdir lib; mv main.js lib'],
  ['.agents/skills/new/SKILL.md', 'mkdir -p .agents/skills/new; touch .agents/note.md .agents/skills/new/SKILL.md'],
  ['dist/tool', 'mkdir dist; touch dist/tool dist/other; git add --force dist/tool'],
])('warns of the ignored %s that a script wrote on purpose', async (path, script) => {
  const { run } = await runOn({ 'main.js': '', 'README.md': '', '.gitignore': 'lib/\ndist/\n.agents/\n*.md\n' });
  await run.step('build', 'mkdir dist; touch dist/main.js; echo more >> README.md; git add --all');
  expect(run.warnings).toEqual([]);
  await run.step('a', script);
  expect(run.warnings).toEqual([expect.stringContaining(`"${path}", which is ignored`)]);
});

it.each([
  ['checked out', (from: string) => `git clone -q ${from}/sub sub; git -C sub commit -q --allow-empty -m Two`],
  ['staged', () => `git update-index --cacheinfo 160000,${'1'.repeat(40)},sub`],
])("tells the agent once, and warns, of a submodule's commit that is %s", async (_, script) => {
  const server = await serveGit({ files: { a: 'a' } });
  sh(server.dir, 'git init -q sub; git -C sub commit -q --allow-empty -m One');
  server.commit();
  const run = await WorkspaceRun.of({ git: { url: server.url } });
  const { dir, workspace } = await run.open('a');
  await workspace.delta();
  expect(workspace.takeNotices()).toEqual([]);
  sh(dir, script(server.dir));
  await Promise.all([workspace.delta(), workspace.delta()]);
  expect(workspace.takeNotices()).toEqual([expect.stringMatching(/^"sub" is a submodule.* a new commit/)]);
  expect(run.warnings.at(-1)).toMatch(/^"sub" is a submodule/);
  expect(await workspace.afterWrite('sub/file')).toEqual([expect.stringContaining('in the submodule "sub"')]);
});

it('tells the agent of a repository that it has made inside the workspace', async () => {
  const { dir, workspace } = await new WorkspaceRun({}).open('a');
  sh(dir, 'git init -q inner; touch inner/file');
  await workspace.delta();
  expect(workspace.takeNotices()).toEqual([expect.stringContaining('"inner/" is a repository of its own')]);
});

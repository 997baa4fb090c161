import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { GIT_USER } from '../../tests/support/git-server.ts';
import { catchFailure } from '../../tests/support/model.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { filesIn, runOn, serveGit, sh, WorkspaceRun } from '../../tests/support/workspace.ts';

it("shows the run's changes in git status, and lets a step push them on top of the pinned commit", async () => {
  const { run, server } = await runOn({ 'a.txt': 'a\n', 'b.txt': 'b\n', '.agents/kept.md': 'kept\n' });
  server.commit({ 'later.txt': 'after the pin\n' });
  await run.step('edit', 'echo A > a.txt; rm b.txt; echo c > c.txt; echo note | tee .agents/new.md > .agents/kept.md');
  const { dir, finish } = await run.open('push', { dependsOn: ['edit'], scope: [] });
  expect(sh(dir, 'git status --short')).toBe(' M .agents/kept.md\n M a.txt\n D b.txt\n?? c.txt\n');

  const push = 'git add -A; git commit -qm Change; git push -q origin HEAD:feature';
  await promisify(execFile)('sh', ['-ec', push], { cwd: dir, env: { PATH: process.env.PATH } });
  expect(server.git('rev-parse', 'feature^')).toBe(run.commit);
  expect(server.git('diff', '--name-status', 'feature^', 'feature')).toBe(
    'M\t.agents/kept.md\nM\ta.txt\nD\tb.txt\nA\tc.txt',
  );
  expect(await finish()).toBeUndefined();
});

it.each([
  'git add -A; git commit -qm Mine',
  'rm -rf .git',
  'echo new.txt >> .git/info/exclude; git update-index --assume-unchanged a.txt',
  'chmod -R u+w .git; for pack in .git/objects/pack/*; do echo > $pack; done',
])('records the same changes after: %s', async (script) => {
  const { run } = await runOn({ 'a.txt': 'a\n' });
  const edit = 'echo A > a.txt; echo new > new.txt';
  const { changes } = await run.step('plain', edit);
  expect((await run.step('meddling', `${edit}; ${script}`)).changes).toBe(changes);
});

it('ignores programs and settings from the git configuration of a step, a submodule or the user', async () => {
  const ran = join(scratch(), 'ran');
  const settings = `[core]\nfsmonitor = touch ${ran}\nautocrlf = true\nfileMode = false\n[filter "x"]\nclean = touch ${ran}\nsmudge = touch ${ran}\n[diff]\nnoprefix = true\nexternal = touch ${ran}\n`;
  const home = scratch({ '.gitconfig': settings, '.config/git/ignore': '*.txt\n' });
  const server = await serveGit({ files: { 'a.txt': 'a\n', '.gitattributes': '* filter=x\n' } });
  sh(server.dir, 'git init -q sub; git -C sub commit -q --allow-empty -m One');
  server.commit();
  const run = await WorkspaceRun.of({ git: { url: server.url } }, { HOME: home });
  const { files } = await run.step(
    'a',
    `git clone -q ${server.dir}/sub sub; git init -q nested; echo b > b.txt; chmod +x a.txt
     for dir in . sub nested; do cat ${home}/.gitconfig >> $dir/.git/config; done`,
  );
  expect(files['a.txt']).toBe('[x] a\n');
  expect(await run.filesAfter('a')).toMatchObject({ 'a.txt': '[x] a\n', 'b.txt': 'b\n' });
  expect(existsSync(ran)).toBe(false);
  expect(run.warnings).toContainEqual(expect.stringContaining('"sub" is a submodule, so neither its files'));
});

it('records a link to a folder outside as a link, and nothing behind it', async () => {
  const outside = scratch({ key: 'not for the step' });
  const { run } = await runOn({ 'config/key': 'public\n' });
  const { changes } = await run.step('a', `rm -r config; ln -s ${outside} config`);
  expect(changes).not.toContain('not for the step');
  expect(await run.filesAfter('a')).toEqual({ config: `-> ${outside}` });

  const { dir, finish } = await run.open('b');
  sh(outside, `rm -r ${dir}; ln -s ${outside} ${dir}`);
  expect((await catchFailure(finish())).reason).toBe('WorkspaceRemoved');
});

it('leaves the password in no file', async () => {
  const password = 'correct-horse-battery';
  const server = await serveGit({ password, files: { a: 'a' } });
  const home = scratch({ '.gitconfig': '[credential]\nhelper = store\n' });
  const secrets = scratch({ 'git/username': GIT_USER, 'git/password': password });
  const run = await WorkspaceRun.of(
    { git: { url: server.url, secret: 'git' } },
    { SKILLWAVE_SECRETS_DIR: secrets, HOME: home },
  );
  const { env } = await run.open('a');
  const everything = JSON.stringify(
    [env.SKILLWAVE_WORK_DIR!, env.SKILLWAVE_PRIVATE_DIR!, home].map((dir) => filesIn(dir)),
  );
  expect(everything).toContain(server.url);
  expect(everything).not.toContain(password);
});

import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { gitIn } from '../../tests/support/git-server.ts';
import { scratch, writeFiles } from '../../tests/support/scratch.ts';
import { filesIn, sh, WorkspaceRun } from '../../tests/support/workspace.ts';
import type { Environment } from '../environment.ts';
import { readOuterIgnoreRules, snapshotFolder } from './folder-snapshot.ts';
import { prefixPatchPaths } from './patch.ts';

async function copyOf(dir: string, env: Environment = {}) {
  const url = join(scratch(), 'copy.git');
  const { commit, warnings } = await snapshotFolder(dir, url, {
    PATH: process.env.PATH,
    GIT_CONFIG_NOSYSTEM: '1',
    ...env,
  });
  const run = await WorkspaceRun.of({ git: { url } });
  expect(run.commit).toBe(commit);
  return { run, warnings, files: await run.filesAfter() };
}

const commitAll = 'git init -q; git add -Af; git commit -qm First';
const fingerprint = (dir: string) => [filesIn(dir), filesIn(join(dir, '.git')), sh(dir, 'ls -lRA --full-time .')];

it('copies a plain folder exactly, except for ignored files', async () => {
  const dir = scratch({ '.gitignore': 'out/\n', 'out/x': 'x', '.gitattributes': '* text\n', 'dos.txt': 'a\r\n' });
  sh(dir, String.raw`ln -s dos.txt link; echo x > "$(printf 'caf\351')"; : > tool; chmod +x tool`);
  const { 'out/x': _, ...kept } = filesIn(dir);
  expect(await copyOf(dir)).toMatchObject({ warnings: [] });
  expect((await copyOf(dir)).files).toEqual(kept);
  expect((await copyOf(scratch())).files).toEqual({});
});

it('copies a repository as it is now, touches nothing in it, and gives a patch that applies to it', async () => {
  const dir = scratch({ '.gitignore': '*.log\n', 'tracked.log': 'l', edited: 'old\n', deleted: 'x', 'was/inner': 'x' });
  sh(dir, `${commitAll}; rm -r deleted was; echo staged > staged; git add staged; echo mine >> .git/info/exclude`);
  writeFiles(dir, { edited: 'new\n', untracked: 'u', 'new.log': 'x', mine: 'x', 'x.swp': 'x', 'other/inner': 'o' });
  sh(dir, 'ln -s other was; git config core.fsmonitor "touch ran"');
  const before = fingerprint(dir);
  const { run, files } = await copyOf(dir, {
    HOME: scratch({ '.config/git/ignore': '*.swp\n' }),
    GIT_INDEX_FILE: '/nowhere',
  });
  expect(files).toEqual({
    '.gitignore': '*.log\n',
    'tracked.log': 'l',
    edited: 'new\n',
    staged: 'staged\n',
    untracked: 'u',
    'other/inner': 'o',
    was: '-> other',
  });
  await run.step('a', 'echo newer >> edited; rm untracked; touch mine y.swp');
  expect(fingerprint(dir)).toEqual(before);
  gitIn(dir, ['apply'], await run.patch());
  expect(filesIn(dir).edited).toBe('new\nnewer\n');
  expect(filesIn(dir)).not.toHaveProperty('untracked');
});

it('copies a subfolder, and keeps the ignore rules from above it in force', async () => {
  const rules = 'node_modules/\n/dist\npackages/*/build/\n**/cache\n*.log\n!keep.log\n';
  const top = scratch({ '.gitignore': rules, 'other.txt': 'x', 'packages/app/main.js': 'old\n' });
  sh(top, commitAll);
  const dir = writeFiles(join(top, 'packages/app'), { 'node_modules/x': 'x', 'new.js': 'new\n' });
  const { run, files, warnings } = await copyOf(dir);
  expect(files).toEqual({ 'main.js': 'old\n', 'new.js': 'new\n' });
  expect(warnings).toEqual([]);

  await run.step(
    'a',
    'for d in node_modules dist build src/build src/cache; do mkdir -p $d; echo $d > $d/f; done; touch a.log keep.log',
  );
  expect(Object.keys(await run.filesAfter('a')).sort()).toEqual([
    'dist/f',
    'keep.log',
    'main.js',
    'new.js',
    'src/build/f',
  ]);
  gitIn(dir, ['apply', '--directory=packages/app'], await run.patch());
  expect(filesIn(dir)['dist/f']).toBe('dist\n');
});

it.each(['git config core.autocrlf true', 'echo "* text=auto" > .gitattributes'])(
  'says how to apply a patch to a CRLF file that is not UTF-8, after %s',
  async (setUp) => {
    const top = scratch({ 'app/latin': Buffer.from('caf\xe9\r\n', 'latin1'), 'app/dos': 'café\r\n' });
    sh(top, `git init -q; ${setUp}; ${commitAll}`);
    const { run, warnings } = await copyOf(join(top, 'app'));
    expect(warnings).toEqual([expect.stringContaining('Git converts "latin", and')]);
    expect(warnings[0]).toContain(`in ${realpathSync(top)} with: git --git-dir=/dev/null apply`);
    const { files } = await run.step('a', String.raw`printf 'b\r\n' | tee -a latin dos`);
    gitIn(top, ['--git-dir=/dev/null', 'apply'], prefixPatchPaths(await run.patch(), 'app'));
    expect(filesIn(join(top, 'app'))).toEqual(files);
  },
);

it('copies a folder that the repository around it ignores', async () => {
  const top = scratch({ '.gitignore': '*\n', 'work/a': 'a' });
  sh(top, 'git init -q');
  expect((await copyOf(join(top, 'work'))).files).toEqual({ a: 'a' });
});

it('copies the files of submodules and nested repositories', async () => {
  const dir = scratch({ 'module/a': 'a', 'module/.gitignore': 'x\n' });
  sh(dir, `(cd module; ${commitAll}); ${commitAll}; touch module/x; git init -q nested; printf b > nested/b`);
  expect((await copyOf(dir)).files).toEqual({ 'module/a': 'a', 'module/.gitignore': 'x\n', 'nested/b': 'b' });
});

it('rejects a path that is not a folder', async () => {
  await expect(copyOf(join(scratch({ file: '' }), 'file'))).rejects.toThrow('there is no such folder');
});

it('reads a .gitignore with a byte-order mark and CRLF as git does', () => {
  const top = scratch({ '.gitignore': '\uFEFF/app/dist\r\n*.log\r\n' });
  expect(readOuterIgnoreRules(top, ['app'], [])).toEqual(['/dist', '*.log']);
});

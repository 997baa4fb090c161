import { randomBytes } from 'node:crypto';
import { chmodSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { MiB } from '../../core/limits.ts';
import { fakeAttempt } from '../../tests/support/attempt.ts';
import { gitIn } from '../../tests/support/git-server.ts';
import { catchFailure } from '../../tests/support/model.ts';
import { writeFiles } from '../../tests/support/scratch.ts';
import { filesIn, runOn, sh, WorkspaceRun } from '../../tests/support/workspace.ts';
import { openWorkspace } from './workspace.ts';

const lines = (name: string) => Array.from({ length: 40 }, (_, at) => `${name} ${at}\n`).join('');

it('opens nothing for a run without a workspace', async () => {
  expect(await openWorkspace(fakeAttempt())).toBeUndefined();
});

it('starts empty without a repository, and gives a patch that creates the files', async () => {
  const run = await WorkspaceRun.of({});
  expect(await run.step('idle', 'git status')).toEqual({ changes: undefined, files: {} });
  expect(await run.patch()).toBe('');
  await run.step('a', 'echo one > a.txt');
  expect(await run.filesAfter('a')).toEqual({ 'a.txt': 'one\n' });
  expect(await run.patch()).toMatch(/new file mode 100644\n.*\n--- \/dev\/null\n\+\+\+ b\/a.txt\n.*\n\+one\n$/);
});

it('passes every kind of change exactly to the next step and to the patch', async () => {
  const { run, server } = await runOn({
    'moved.txt': lines('moved'),
    'gone.txt': 'gone\n',
    'tool.sh': 'true\n',
    'dos.txt': 'one\r\ntwo\r\n',
    'latin.txt': Buffer.from('caf\xe9\nold\n', 'latin1'),
    'image.bin': randomBytes(3000),
    'to-folder': 'file\n',
    'to-file/inner': 'inner\n',
    'to-link/inner': 'linked\n',
    'plain.txt': 'plain\n',
  });
  const { changes, files } = await run.step(
    'a',
    String.raw`
      mkdir new; mv moved.txt new/moved.txt; rm gone.txt; chmod +x tool.sh
      printf 'one\r\ntwo \r\nthree\r' > dos.txt; printf 'caf\351\nnew\n' > latin.txt; printf '\0\1' >> image.bin
      rm to-folder; mkdir to-folder; echo in > to-folder/in; rm -r to-file to-link; echo file > to-file
      ln -s new to-link; ln -s /etc/hostname outside; ln -s "$(printf 'tar\377get')" odd-link
      printf 'pl\303\244in' > plain.txt; : > empty; printf '\357\273\277marked\n' > bom.txt
      for name in 'a b' '-rf' 'q"uo\te' '*' ':(top)x' "$(printf 'new\nline')" "$(printf 'caf\351')" 'naïve'; do echo odd > "./$name"; done`,
  );
  expect(files).toMatchObject({ 'caf\xe9': 'odd\n', 'tool.sh': '[x] true\n', 'odd-link': '-> tar\xffget' });
  expect(await run.filesAfter('a')).toEqual(files);
  expect(changes).toContain('rename from moved.txt\nrename to new/moved.txt');
  expect(changes, 'UTF-8 text stays readable beside a file that is not').toContain('+pläin');
  gitIn(server.dir, ['apply'], await run.patch());
  expect(filesIn(server.dir)).toEqual(files);
});

it('converts nothing, whatever .gitattributes says', async () => {
  const attributes = '* text=auto eol=crlf ident\n*.txt working-tree-encoding=UTF-16\n';
  const { run } = await runOn({ 'unix.md': 'a\n$Id$\n' });
  await run.step('a', `printf '${attributes}' > .gitattributes`);
  const { files } = await run.step('b', String.raw`printf 'a\r\nb\n' > mixed.txt`, { dependsOn: ['a'] });
  expect(files).toEqual({ '.gitattributes': attributes, 'unix.md': 'a\n$Id$\n', 'mixed.txt': 'a\r\nb\n' });
  expect(await run.filesAfter('b')).toEqual(files);
});

it('rebuilds any sequence of trees from its deltas and from its whole changes', async () => {
  const path = fc
    .array(fc.constantFrom('a', 'b', 'c d'), { minLength: 1, maxLength: 2 })
    .map((names) => names.join('/'));
  const content = fc.constantFrom(
    '',
    'x',
    lines('x'),
    `${lines('x')}more`,
    lines('x').replaceAll('\n', '\r\n'),
    `${lines('x')}\xff`,
    '\0',
  );
  const tree = fc.array(fc.tuple(path, content, fc.constantFrom('file', 'program', 'link')), { maxLength: 5 });
  const write = (dir: string, entries: [string, string, string][]) => {
    sh(dir, 'rm -rf ./*');
    for (const [at, [name, text, kind]] of entries.entries()) {
      const clashes = ([other]: string[]) => `${other}/`.startsWith(`${name}/`) || name.startsWith(`${other}/`);
      if (entries.slice(0, at).some(clashes)) continue;
      mkdirSync(dirname(join(dir, name)), { recursive: true });
      if (kind === 'link') symlinkSync(text.length % 2 ? 'a' : 'x', join(dir, name));
      else writeFileSync(join(dir, name), Buffer.from(text, 'latin1'), { mode: kind === 'file' ? 0o644 : 0o755 });
    }
  };
  const property = fc.asyncProperty(tree, fc.array(tree, { minLength: 1, maxLength: 3 }), async (first, turns) => {
    const run = new WorkspaceRun({});
    const a = await run.open('a');
    write(a.dir, first);
    await a.finish();
    const b = await run.open('b', { dependsOn: ['a'] });
    const deltas = [];
    for (const turn of turns) {
      write(b.dir, turn);
      deltas.push(await b.delta());
    }
    await b.finish();
    expect(filesIn((await run.open('b', { dependsOn: ['a'], deltas })).dir)).toEqual(filesIn(b.dir));
    expect(await run.filesAfter('b')).toEqual(filesIn(b.dir));
  });
  // A symlink moves, and a folder replaces it.
  const moved = [
    [['b', '', 'link']],
    [
      [
        ['a', '', 'link'],
        ['b/a', '', 'file'],
      ],
    ],
  ] as const;
  await fc.assert(property, { numRuns: 10, examples: [moved as never] });
});

it('stores only that turn in each delta, and resumes from the deltas in a new attempt', async () => {
  const { run } = await runOn({ 'a.txt': 'a\n', 'b.txt': 'b\n' });
  const first = await run.open('work');
  expect(await first.delta()).toBeUndefined();
  writeFiles(first.dir, { 'a.txt': 'A\n' });
  const one = await first.delta();
  writeFiles(first.dir, { 'b.txt': 'B\n' });
  const [two, none] = await Promise.all([first.delta(), first.delta()]);
  expect(two).not.toContain('a.txt');
  expect(none).toBeUndefined();

  const second = await run.open('work', { deltas: [one, undefined, two] });
  expect(filesIn(second.dir)).toEqual({ 'a.txt': 'A\n', 'b.txt': 'B\n' });
  expect(await second.delta()).toBeUndefined();
  expect(await second.finish()).toBe(`${one}${two}`);
});

it('drops ignored files, including those that an earlier turn stored', async () => {
  const { run } = await runOn({ '.gitignore': '*.log\n', 'tracked.log': 'old\n' });
  const { dir, delta, finish } = await run.open('a');
  writeFiles(dir, { 'new.log': 'x', 'tracked.log': 'new\n', 'build/out.js': 'x' });
  expect(await delta()).toContain('build/out.js');
  sh(dir, 'echo build/ >> .gitignore');
  await finish();
  expect(await run.filesAfter('a')).toEqual({ '.gitignore': '*.log\nbuild/\n', 'tracked.log': 'new\n' });
});

it('passes .agents/ between steps although it is ignored and out of scope, and excludes it from the patch', async () => {
  const { run } = await runOn({ '.gitignore': '.agents\n' });
  await run.step('a', 'mkdir .agents; echo plan > .agents/plan.md', { scope: [] });
  const { files } = await run.step('b', 'echo more >> .agents/plan.md; echo b > .agents.txt', { dependsOn: ['a'] });
  expect(files['.agents/plan.md']).toBe('plan\nmore\n');
  expect(await run.filesAfter('b')).toEqual(files);
  expect((await run.patch()).match(/^diff .*/gm)).toEqual(['diff --git a/.agents.txt b/.agents.txt']);
});

it('keeps the files of repositories that a step creates, and says that their history is not kept', async () => {
  const { run } = await runOn({ '.gitignore': '*.o\n', was: 'a file\n' });
  await run.step(
    'a',
    `rm was; for repo in lib lib/deep was; do git init -q $repo; echo $repo > $repo/file; touch $repo/x.o; done
     git init -q bare-hands; git -C was add file; git -C was commit -qm One`,
  );
  expect(await run.filesAfter('a')).toEqual({
    '.gitignore': '*.o\n',
    'lib/file': 'lib\n',
    'lib/deep/file': 'lib/deep\n',
    'was/file': 'was\n',
  });
  expect(run.warnings).toContain('"lib/deep/" is a repository of its own. Its files are kept, and its .git is not.');
});

it('warns of a name that git rejects, and skips a named pipe', async () => {
  const { run } = await runOn({ 'to-pipe': 'x' });
  const { dir, finish } = await run.open('a');
  sh(dir, 'mkdir .GIT; touch .GIT/x kept; rm to-pipe; mkfifo pipe to-pipe');
  await finish();
  expect(await run.filesAfter('a')).toEqual({ kept: '' });
  expect(run.warnings).toEqual([expect.stringContaining('.GIT/x')]);
});

it.each([
  [['src'], 'echo x > src/a.ts; echo x > src2/a.ts', '"src2/a.ts", outside its scope ("src")'],
  [['./src/', 'README.md'], 'mv src/a.ts moved.ts; echo x > README.md', '"moved.ts", outside'],
  [['src'], 'mv README.md src/', '"README.md", outside'],
  [[], 'chmod +x src/a.ts; rm README.md', '"README.md", "src/a.ts", though its scope is []'],
])('refuses changes outside the scope %j: %s', async (scope, script, named) => {
  const { run } = await runOn({ 'src/a.ts': 'a\n', 'src2/a.ts': 'b\n', 'README.md': 'c\n' });
  expect(await catchFailure(run.step('edit', script, { scope }))).toEqual({
    reason: 'OutOfScope',
    retryable: false,
    message: expect.stringContaining(`Step "edit" changed ${named}`),
  });
});

it("checks the scope against the step's own final changes", async () => {
  const { run } = await runOn({ 'README.md': 'a\n' });
  await run.step('before', 'echo b > README.md', { scope: ['.'] });
  const { dir, delta, finish } = await run.open('edit', { dependsOn: ['before'], scope: ['düse'] });
  writeFiles(dir, { 'düse/a': 'a', 'stray.txt': 'x' });
  await delta();
  rmSync(join(dir, 'stray.txt'));
  expect((await finish())?.match(/^diff /gm)).toHaveLength(1);
});

it.each([
  [9 * MiB, 'a patch of more than 8 MiB, the limit for changes. The largest: "dist/" (9 MiB)'],
  [65 * MiB, 'more than 64 MiB, the limit for changed files. The largest: "dist/" (65 MiB)'],
])('rejects %d bytes of changes and names the limit, unless the step later ignores them', async (size, named) => {
  const { run } = await runOn({});
  const { dir, delta, finish } = await run.open('a');
  writeFiles(dir, { 'dist/big.txt': 'x'.repeat(size), 'small.txt': 'small\n' });
  expect(await delta()).toBeUndefined();
  expect(run.warnings).toEqual([expect.stringMatching(/^A turn's files were not checkpointed/)]);
  expect(await catchFailure(finish())).toMatchObject({
    reason: 'ChangesTooLarge',
    message: expect.stringContaining(named),
  });
  writeFiles(dir, { '.gitignore': 'dist\n' });
  expect(await delta()).toContain('+small');
});

it.skipIf(process.getuid?.() === 0)('names a file that it may not read', { tags: ['optional'] }, async () => {
  const { run } = await runOn({});
  const { dir, finish } = await run.open('a');
  chmodSync(join(writeFiles(dir, { locked: 'x' }), 'locked'), 0);
  expect(await catchFailure(finish())).toMatchObject({
    reason: 'FileUnreadable',
    message: expect.stringContaining('"locked"'),
  });
});

it("quotes nothing of a worker's file that a repository in the workspace links to", async () => {
  const { run } = await runOn({ nested: 'a file at first\n' });
  const { dir, env, delta } = await run.open('a');
  const key = join(writeFiles(env.SKILLWAVE_PRIVATE_DIR!, { key: 'only-the-worker-reads-this' }), 'key');
  sh(dir, 'rm nested; git init --quiet nested');
  symlinkSync(key, join(dir, 'nested/.git/packed-refs'));
  const failure = await catchFailure(delta());
  expect(failure).toMatchObject({ reason: 'FileUnreadable', message: expect.not.stringContaining('only-the-worker') });
});

import { execFileSync } from 'node:child_process';
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { catchFailure } from '../../tests/support/model.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { runOn, WorkspaceRun } from '../../tests/support/workspace.ts';

const text = (edits: Record<number, string> = {}) =>
  Array.from({ length: 30 }, (_, at) => `${edits[at + 1] ?? `line ${at + 1}`}\n`).join('');
const edit = (line: number, to: string, file = 'file') =>
  `sed '${line}s/.*/${to}/' ${file} > edited; mv edited ${file}`;
const creating = (name: string, line = name) =>
  `diff --git a/${name} b/${name}\nnew file mode 100644\n--- /dev/null\n+++ b/${name}\n@@ -0,0 +1 @@\n+${line}\n`;

it('gives a step the changes of its ancestors, and of no other step', async () => {
  const run = new WorkspaceRun({});
  run.record('a', [], creating('a'));
  run.record('b', [], creating('b'));
  run.record('reads', ['a']);
  expect(await run.filesAfter('reads')).toEqual({ a: 'a\n' });
});

it('merges edits to one file, follows a rename, and takes the same change once', async () => {
  const { run } = await runOn({ file: text() });
  await run.step('a', `${edit(2, 'A')}; echo same > same`);
  await run.step('b', `${edit(20, 'B')}; echo same > same`);
  await run.step('c', 'mv file renamed; chmod +x renamed');
  expect(await run.filesAfter('c', 'a', 'b')).toEqual({ renamed: `[x] ${text({ 2: 'A', 20: 'B' })}`, same: 'same\n' });
});

it('merges from the point where the branches diverged, so that one may undo an earlier change', async () => {
  const { run } = await runOn({ file: text() });
  await run.step('first', `${edit(2, 'first')}; ${edit(20, 'first')}`);
  await run.step('undo', edit(2, 'line 2'), { dependsOn: ['first'] });
  await run.step('redo', edit(20, 'again'), { dependsOn: ['first'] });
  expect(await run.filesAfter('undo', 'first', 'redo')).toEqual({ file: text({ 20: 'again' }) });
});

it('merges criss-cross branches', async () => {
  const { run } = await runOn({ file: text() });
  await run.step('a', edit(2, 'A'));
  await run.step('b', edit(20, 'B'));
  await run.step('c', edit(2, 'C'), { dependsOn: ['a', 'b'] });
  await run.step('d', edit(20, 'D'), { dependsOn: ['b', 'a'] });
  expect(await run.filesAfter('c', 'd')).toEqual({ file: text({ 2: 'C', 20: 'D' }) });
  expect((await run.patch()).match(/^[-+]\w.*/gm)).toEqual(['-line 2', '+C', '-line 20', '+D']);
});

it('leaves a new file where it was put, though another step moved its folder', async () => {
  const { run } = await runOn({ 'old/file': text() });
  await run.step('a', 'mv old new');
  await run.step('b', 'echo b > old/added');
  expect(await run.filesAfter('a', 'b')).toEqual({ 'new/file': text(), 'old/added': 'b\n' });
});

it.each([
  ['the same line', edit(2, 'A'), edit(2, 'B'), '"file"'],
  ['an edit and a deletion', edit(2, 'A'), 'rm file', '"file"'],
  ['two binary files', String.raw`printf '\0a' > 'new one'`, String.raw`printf '\0b' > 'new one'`, '"new one"'],
  ['a file and a folder', 'echo a > spot', 'mkdir spot; echo b > spot/b', '"spot"'],
])('names the file and the two steps of a conflict: %s', async (_, one, other, file) => {
  const { run } = await runOn({ file: text(), '.gitattributes': '* merge=union\n' });
  await run.step('one', one);
  run.record('later', ['one'], creating('x'));
  run.record('bystander', [], creating('y'));
  await run.step('other', other);
  const failure = {
    reason: 'MergeConflict',
    retryable: false,
    message: expect.stringContaining(`conflict, in ${file} (steps "one" and "other"). `),
  };
  expect(await catchFailure(run.filesAfter('later', 'bystander', 'other'))).toEqual(failure);
  expect(await catchFailure(run.patch())).toEqual(failure);
});

it("fails a step on a conflict in .agents/, but not the run's patch", async () => {
  const run = new WorkspaceRun({});
  for (const id of ['a', 'b', 'c']) run.record(id, [], creating('.agents/notes', id) + creating(id));
  expect((await catchFailure(run.filesAfter('a', 'b'))).message).toContain('".agents/notes" (steps "a" and "b")');
  expect((await run.patch()).match(/^\+\+\+ .*/gm)).toEqual(['+++ b/a', '+++ b/b', '+++ b/c']);
});

it("makes the run's patch though notes conflict where a fan, or a step without files, joins them", async () => {
  const run = new WorkspaceRun({});
  for (const id of ['a', 'b']) run.record(id, [], creating('.agents/notes', id) + creating(id));
  run.record('both', ['a', 'b']);
  expect((await run.patch()).match(/^\+\+\+ .*/gm)).toEqual(['+++ b/a', '+++ b/b']);
});

it('runs git no more often after a long chain than after a short one', async () => {
  const git = execFileSync('sh', ['-c', 'command -v git'], { encoding: 'utf8' }).trim();
  const bin = scratch({ git: `#!/bin/sh\nprintf . >> "$0.calls"; exec ${git} "$@"`, 'git.calls': '' });
  chmodSync(join(bin, 'git'), 0o755);
  const run = new WorkspaceRun({}, { PATH: `${bin}:${process.env.PATH}` });
  run.record('1', [], creating('count', '1'));
  for (let n = 2; n <= 30; n++)
    run.record(`${n}`, [`${n - 1}`], `--- a/count\n+++ b/count\n@@ -1 +1 @@\n-${n - 1}\n+${n}\n`);
  const callsAfter = async (id: string) => {
    const before = readFileSync(join(bin, 'git.calls')).length;
    expect(await run.filesAfter(id)).toEqual({ count: `${id}\n` });
    return readFileSync(join(bin, 'git.calls')).length - before;
  };
  expect(await callsAfter('30')).toBe(await callsAfter('2'));
});

it('replays a chain in which a symlink is added, removed and replaced by a folder', async () => {
  const run = new WorkspaceRun({});
  await run.step('a', 'ln -s elsewhere spot');
  await run.step('b', 'rm spot', { dependsOn: ['a'] });
  await run.step('c', 'mkdir spot; echo c > spot/c', { dependsOn: ['b'] });
  expect(await run.filesAfter('c')).toEqual({ 'spot/c': 'c\n' });
});

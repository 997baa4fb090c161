import {
  chmodSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { gitIn } from '../../tests/support/git-server.ts';
import { scratch, writeFiles } from '../../tests/support/scratch.ts';
import { filesIn, runOn, WorkspaceRun } from '../../tests/support/workspace.ts';
import { combinePatches, PatchConflictError } from './combine.ts';
import { prefixPatchPaths } from './patch.ts';

const RUNS = Number(process.env.PROPERTY_RUNS ?? 12);

const numbered = (name: string, end = '\n') =>
  Array.from({ length: 30 }, (_, at) => `${name} ${at + 1}${end}`).join('');
const combined = (run: WorkspaceRun) => combinePatches(run.done, (text) => Promise.resolve(text));

/** Returns the files that result from running `git apply` on a copy of the folder. */
function applied(dir: string, patch: string, ...options: string[]) {
  const copy = scratch();
  cpSync(dir, copy, { recursive: true, verbatimSymlinks: true, filter: (path) => !path.endsWith('/.git') });
  gitIn(copy, ['apply', '--allow-empty', '--whitespace=nowarn', ...options], patch);
  return filesIn(copy);
}

const project = {
  text: numbered('text'),
  'dos "é"': numbered('dos', '\r\n').trimEnd(),
  'latin 1': Buffer.from(numbered('caf\xe9'), 'latin1'),
  binary: numbered('\0'),
};

it.each([
  ['edits whose context overlaps', [`sed -i '5s/$/ a/' text`, `sed -i '7s/$/ b/' text`]],
  ['a rename and an edit', ['mv text moved; chmod +x moved', `sed -i '7d' text`]],
  [
    'the same change twice',
    [
      `sed -i '3a new' text; echo x > new; echo a >> binary`,
      `sed -i '3a new' text; echo x > new; echo a >> binary; echo end >> text`,
    ],
  ],
])("gives the run's own files for parallel steps: %s", async (_, scripts) => {
  const { run, server } = await runOn(project);
  for (const [at, script] of scripts.entries()) await run.step(`s${at}`, script);
  expect(applied(server.dir, await combined(run))).toEqual(await run.filesAfter('s0', 's1'));
  const { files } = await run.step('join', `sed -i '6s/$/ c/' $(ls text moved 2>/dev/null)`, {
    dependsOn: ['s0', 's1'],
  });
  expect(applied(server.dir, await combined(run))).toEqual(files);
});

it('omits what a later step undid, and lists each file once', async () => {
  const { run } = await runOn(project);
  await run.step('a', `sed -i '2s/$/ a/; 20s/$/ a/' text; echo x > scratch; rm latin*`);
  await run.step('b', String.raw`sed -i '2s/ a$//; 21s/$/ b/' text; rm scratch; git checkout -q latin\ 1`, {
    dependsOn: ['a'],
  });
  expect(await combined(run)).toBe((await run.patch()).replace(/(?<=@@) text.*/, ''));
});

it.each([
  ['the same line', `sed -i '5s/$/ a/' text`, `sed -i '5s/$/ b/' text`],
  ['an edit and a deletion', `sed -i '5s/$/ a/' text`, 'rm text'],
  ['a rename and a deletion', 'mv text moved', 'rm text'],
  ['a file and a folder', 'echo a > spot', 'mkdir spot; echo b > spot/b'],
])('refuses a conflict: %s', async (_, one, other) => {
  const { run } = await runOn(project);
  await run.step('one', one);
  await run.step('other', other);
  await expect(combined(run)).rejects.toThrow(PatchConflictError);
});

const ACTIONS = [
  'insert',
  'insert',
  'change',
  'change',
  'remove',
  'rename',
  'delete',
  'chmod',
  'create',
  'link',
  'folder',
] as const;
type Action = [(typeof ACTIONS)[number], number, number];

function act(dir: string, id: string, [action, file, line]: Action) {
  const names = readdirSync(dir, { withFileTypes: true }).filter((entry) => entry.isFile());
  const path = join(dir, names[file % names.length]?.name ?? 'only');
  const spot = join(dir, [...Object.keys(project), 'new\nline'][line % 5]!);
  if (action === 'create' || !existsSync(path)) {
    rmSync(spot, { recursive: true, force: true });
    return writeFileSync(spot, ['', numbered(id), `${id}\0`, `${id} é \u2028`][file % 4]!);
  }
  if (action === 'rename') return renameSync(path, `${path} ${id}`);
  if (action === 'chmod') return chmodSync(path, 0o755);
  if (action === 'delete' || action === 'link' || action === 'folder') {
    rmSync(path);
    if (action === 'link') symlinkSync(id, path);
    if (action === 'folder') writeFiles(path, { inner: id });
    return undefined;
  }
  const lines = readFileSync(path, 'latin1').split(/(?<=\n)/);
  lines.splice(line % (lines.length + 1), action === 'insert' ? 0 : 1, ...(action === 'remove' ? [] : [`${id}\n`]));
  return writeFileSync(path, lines.join(''), 'latin1');
}

it(
  'gives the files of the last step, by git apply, after any changes in any graph',
  async () => {
    const { server, run: first } = await runOn(project);
    const action = fc.tuple(fc.constantFrom(...ACTIONS), fc.nat(5), fc.nat(31));
    const step = fc.record({
      back: fc.constantFrom([1], [1], [2], [1, 2]),
      actions: fc.array(action, { minLength: 1, maxLength: 3 }),
    });
    const property = fc.asyncProperty(fc.array(step, { minLength: 3, maxLength: 5 }), async (steps) => {
      const run = Object.assign(new WorkspaceRun({ git: { url: server.url } }), { commit: first.commit });
      let files: Record<string, string>;
      try {
        for (const [at, { back, actions }] of steps.entries()) {
          const { dir, finish } = await run.open(`s${at}`, { dependsOn: back.map((by) => `s${at - by}`) });
          for (const each of actions) act(dir, `s${at}`, each);
          await finish();
        }
        files = await run.filesAfter(...run.done.map(({ id }) => id));
      } catch (error) {
        fc.pre(!String(error).includes('changes that conflict'));
        throw error;
      }
      expect(applied(server.dir, await run.patch())).toEqual(files);
      const patch = await combined(run).catch((error: unknown) => {
        // Merging a file that the patches treat as binary needs the repository.
        fc.pre(!(error instanceof PatchConflictError && error.message.includes('"latin 1')));
        throw error;
      });
      expect(applied(server.dir, patch)).toEqual(files);
      expect(applied(server.dir, prefixPatchPaths(patch, 'an app'), '-p2')).toEqual(files);
    });
    await fc.assert(property, { numRuns: RUNS, endOnFailure: true });
  },
  RUNS * 20_000,
);

import { join } from 'node:path';
import { expect, it } from 'vitest';
import { gitIn } from '../support/git-server.ts';
import { setUpLocalCli, neverReply, modelSpec, longPoll } from '../support/local.ts';
import { scratch } from '../support/scratch.ts';
import { filesIn, serveGit, sh } from '../support/workspace.ts';

const edit = (input: object) => ({ name: 'edit', input });
const create = (path: string, content: string) => edit({ action: 'create', path, content });
const agent = { id: 'write', tools: ['edit'], description: 'Write.' };

it.each([
  ['at an approval', { approval: 'Ship?' }],
  ['after a failure', { run: 'echo lost > lost; false', retries: 0 }],
])('prints the changes so far %s, with the repository out of reach', async (_, last) => {
  const files = { list: '1\n2\n3\n4\n5\n', '.agents/rules/a.md': 'a\n' };
  const server = await serveGit({ files });
  const { json, run, workflow } = await setUpLocalCli();
  const steps = [
    { id: 'a', run: 'sed -i.old s/2/two/ list; rm list.old; echo note > .agents/note; echo b > .agents/rules/b.md' },
    { id: 'b', run: 'sed -i.old s/4/four/ list; rm list.old' },
    { id: 'last', dependsOn: ['a', 'b'], ...last },
  ];
  const { name } = await json('run', workflow({ workspace: { git: { url: server.url } }, steps }));
  await server.close();

  const { stdout, stderr, status } = await run('output', name, '--local', '--patch');

  expect([status, stderr]).toEqual([1, expect.stringContaining('these are the changes so far')]);
  const dir = scratch(files);
  gitIn(dir, ['apply'], stdout);
  expect(filesIn(dir)).toEqual({ ...files, list: '1\ntwo\n3\nfour\n5\n', '.agents/rules/b.md': 'b\n' });
});

it("prints the changes so far of a run that is running, and a running step's own", async () => {
  const { start, run, workflow, requests } = await setUpLocalCli(({ turn }) =>
    turn < 3 ? { calls: [create('draft', `turn ${turn}\n`)] } : neverReply(),
  );
  const steps = [
    { id: 'first', run: 'echo done > first' },
    { ...agent, dependsOn: ['first'] },
  ];
  start('run', workflow({ ...modelSpec, workspace: {}, steps }));
  await expect.poll(() => requests.length, longPoll).toBe(3);
  const added = async (...step: string[]) =>
    (await run('output', 'test', ...step, '--local', '--patch')).stdout.match(/^[-+]\w.*/gm);
  expect([await added(), await added('write')]).toEqual([['+done'], ['+turn 2']]);
});

it.each([
  ['a subfolder of a repository', '', '.'],
  ['a subfolder, from the top of its repository', '', '../..'],
  ['a subfolder that its repository ignores', 'apps/\n', '.'],
])('prints patches that plain git apply accepts for %s', async (_, rules, from) => {
  const files = { text: 'a\r\n', old: 'moved\n', gone: '', tool: 'x', binary: 'a\0' };
  const script = `echo b >> text; mv old 'new "é"'; rm gone; chmod +x tool; echo b >> binary; ln -s text link; : > 'a b'`;
  const expected = scratch(files);
  sh(expected, script);
  const project = () => {
    const below = Object.entries(files).map(([path, text]) => [`apps/wéb app/${path}`, text]);
    const top = scratch({ '.gitignore': rules, ...Object.fromEntries(below) });
    sh(top, 'git init -q; git add -A; git commit -qm First');
    return join(top, 'apps/wéb app');
  };
  const { json, run, workflow } = await setUpLocalCli();
  const steps = [
    { id: 'a', run: script },
    { id: 'gate', dependsOn: ['a'], approval: 'Ship?' },
  ];
  const applied = async (...step: string[]) => {
    const dir = project();
    gitIn(join(dir, from), ['apply'], (await run('output', 'test', ...step, '--local', '--patch')).stdout);
    return filesIn(Buffer.from(dir).toString('latin1'));
  };

  await json('run', workflow({ steps }), '--workspace', project());
  const soFar = await applied();
  await run('approve', 'test', 'gate', '--local');

  expect([soFar, await applied(), await applied('a')]).toEqual(Array(3).fill(filesIn(expected)));
});

it("warns that an ignored source file which a script wrote won't reach later steps", async () => {
  const { json, workflow } = await setUpLocalCli();
  const steps = [{ id: 'a', run: 'mkdir -p src/lib; echo x > src/lib/util.js', verify: 'test -f src/lib/util.js' }];
  const { warnings } = await json('run', workflow({ steps }), '--workspace', scratch({ '.gitignore': 'lib/\n' }));
  expect(warnings).toEqual([expect.stringContaining('"src/lib/util.js", which is ignored by the rule "lib/"')]);
});

it("tells the agent at once, and warns, that an ignored file which it wrote won't reach later steps", async () => {
  const { json, workflow, requests } = await setUpLocalCli(({ turn }) =>
    turn === 1 ? { calls: [create('src/lib/util.js', 'x')] } : 'Done.',
  );
  const spec = { ...modelSpec, steps: [agent] };
  const { warnings } = await json('run', workflow(spec), '--workspace', scratch({ '.gitignore': 'lib/\n' }));
  const told = '"src/lib/util.js", which is ignored by the rule "lib/"';
  expect(requests[1]?.text).toContain(told);
  expect(warnings).toEqual([expect.stringContaining(told)]);
});

it('tells the agent at once, and warns, that edit keeps nothing without a workspace', async () => {
  const { json, workflow, requests } = await setUpLocalCli(({ turn }) =>
    turn === 1 ? { calls: [create('a', 'x')] } : 'Done.',
  );
  const { warnings } = await json('run', workflow({ ...modelSpec, steps: [agent] }));
  expect(requests[1]?.text).toContain('This run has no workspace');
  expect(warnings).toEqual([expect.stringContaining('add "workspace: {}"')]);
});

it("keeps each file's encoding and line endings from edit to git apply, under a .gitattributes that converts them", async () => {
  const utf16 = (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le');
  const filesWith = (word: string) => ({
    '.gitattributes': '*.bat text eol=crlf\n*.ps1 text working-tree-encoding=UTF-16LE-BOM eol=crlf\n*.c ident\n',
    'dos.txt': `a\r\n${word}\r\n`,
    'run.bat': `a\r\n${word}\r\n`,
    'run.ps1': utf16(`a\r\n${word}\r\n`),
    'wide.txt': utf16(`a\n${word}\n`),
    'latin.txt': Buffer.from(`a\n${word}\n`, 'latin1'),
    'bom "é".txt': `\ufeffa\n${word}\n`,
  });
  const project = scratch(filesWith('öld'));
  sh(project, 'git init -q; git add -A 2>/dev/null; git commit -qm First');
  const calls = Object.keys(filesWith(''))
    .slice(1)
    .map((path) => create(path, 'a\nnéw\n'));
  const { json, run, workflow } = await setUpLocalCli(({ turn }) => (turn === 1 ? { calls } : 'Done.'));

  const { name, warnings } = await json('run', workflow({ ...modelSpec, steps: [agent] }), '--workspace', project);

  expect(warnings).toEqual([expect.stringMatching(/converts "run.ps1", .* git --git-dir=\/dev\/null apply$/)]);
  gitIn(project, ['--git-dir=/dev/null', 'apply'], (await run('output', name, '--local', '--patch')).stdout);
  expect(filesIn(project)).toEqual(filesIn(scratch(filesWith('néw'))));
});

it('reuses a chain with snapshots in a rerun, and continues from it', async () => {
  const { json, run, workflow } = await setUpLocalCli();
  const steps = [1, 2, 3, 4, 5].map((n) => ({
    id: `s${n}`,
    dependsOn: n > 1 ? [`s${n - 1}`] : [],
    run: `seq ${n}00000 ${n}10000 > big; echo ${n} >> log`,
  }));
  const { name } = await json('run', workflow({ workspace: {}, steps }));
  const again = await json('rerun', name, '--local', '--from', 's5', '--yes');
  expect(
    again.steps.filter(({ id, attempts }: { id: string; attempts: number }) => id.startsWith('s') && attempts > 0),
  ).toHaveLength(1);
  const patchOf = async (of: string) => (await run('output', of, '--local', '--patch')).stdout;
  expect(await patchOf(again.name)).toBe(await patchOf(name));
  expect(await patchOf(name)).toContain('+1\n+2\n+3\n+4\n+5\n');
});

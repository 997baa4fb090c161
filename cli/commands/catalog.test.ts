import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { loadCatalogFolder } from '../../core/catalog/load/folder.ts';
import { packCatalog } from '../../core/catalog/pack/config-maps.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { skillEntry, skillMd } from '../../tests/support/skills.ts';
import { fakeTerminal } from '../../tests/support/terminal.ts';
import { catalogLint, catalogList, catalogPack, catalogRoute } from './catalog.ts';

const files = {
  'mail/SKILL.md': skillMd('mail'),
  'bad/SKILL.md': '---\nname: bad',
  'gated.yaml': skillEntry('gated', 'content: {body: Text.}\nrequired_env: [TOKEN]'),
};

it('lists that folder alone as JSON, with what did not load', async () => {
  const [dir, terminal] = [scratch(files), fakeTerminal()];
  expect(await catalogList(dir, { output: 'json' }, terminal)).toBe(0);
  expect(JSON.parse(terminal.printed.stdout)).toMatchObject({
    skills: [
      { id: 'gated', description: 'About gated.', lacks: ['the variable TOKEN'] },
      { id: 'mail', description: 'About mail.', lacks: [] },
    ],
    problems: [{ path: join(dir, 'bad/SKILL.md'), severity: 'error', message: expect.stringContaining('"bad"') }],
  });
});

it('lists a table, and says what a gated skill lacks', async () => {
  const terminal = fakeTerminal();
  await catalogList(scratch(files), {}, terminal);
  expect(terminal.printed.stdout).toMatch(/^mail +1 +About mail\.$/m);
  expect(terminal.printed.stdout).toContain('gated is gated off here: it lacks the variable TOKEN.');
  expect(terminal.printed.stderr).toContain('"bad" is not loaded');
});

it.each([
  ['an error', files, 2, '2 skills: 1 error, 0 warnings.'],
  ['a warning', { 'a/SKILL.md': skillMd('a', 'Text.', 'Good for: mail') }, 0, '1 skill: 0 errors, 1 warning.'],
  ['nothing in it', {}, 2, 'holds no skill'],
])('lints a folder with %s', async (_, content, status, text) => {
  const terminal = fakeTerminal();
  expect(await catalogLint(scratch(content), {}, terminal)).toBe(status);
  expect(terminal.printed.stdout).toContain(text);
});

it('lints as JSON', async () => {
  const terminal = fakeTerminal();
  await catalogLint(scratch({ 'a/SKILL.md': skillMd('a') }), { output: 'json' }, terminal);
  const tokens = { listing: expect.any(Number), body: expect.any(Number), resources: 0, shared: 0 };
  expect(JSON.parse(terminal.printed.stdout)).toEqual({ skills: [{ id: 'a', tokens }], problems: [] });
});

it('prints a pack that YAML 1.1 reads back, with its problems on standard error', async () => {
  const [dir, terminal] = [scratch(files), fakeTerminal()];
  const options = { name: 'no', namespace: '123', allowErrors: true };
  expect(await catalogPack(dir, options, terminal)).toBe(0);
  const printed = parseAllDocuments(terminal.printed.stdout, { version: '1.1' }).map((document) => document.toJS());
  expect(printed).toEqual(packCatalog(loadCatalogFolder(dir), options));
  expect(terminal.printed.stderr).toContain('"bad" is not loaded');
});

it('refuses to pack a folder with nothing in it', async () => {
  await expect(catalogPack(scratch(), {}, fakeTerminal())).rejects.toThrow('holds no skill');
});

it("sanitizes control characters in a library's text", async () => {
  const escape = String.raw`\e]0;title\a\u202E`;
  const dir = scratch({
    'agent_skills/a.yaml': `id: a\ndescription: "Mail ${escape}"\ncontent: {body: A.}\nrequired_files: ["${escape}"]\n"${escape}": 1`,
    'agent_providers/b.yaml': `id: b\ntype: openai\nmodel: "${escape}"`,
  });
  const terminal = fakeTerminal();
  await catalogList(dir, {}, terminal);
  await catalogLint(dir, {}, terminal);
  await catalogRoute(dir, 'mail', {}, terminal);
  expect(terminal.printed.stdout).toMatch(/^a +1 +Mail/m);
  expect(terminal.printed.stdout + terminal.printed.stderr).not.toMatch(/[^\P{Cc}\n]|\u202E/u);
});

it('prints no pack of a folder with a skill that does not load, and names the flag', async () => {
  const terminal = fakeTerminal();
  await expect(catalogPack(scratch(files), {}, terminal)).rejects.toThrow(
    /has 1 error, so nothing was packed.*--allow-errors/,
  );
  expect(terminal.printed).toEqual({ stdout: '', stderr: expect.stringContaining('"bad" is not loaded') });
});

it('packs a library that has translations and copies of a skill', async () => {
  const paths = ['skills/a/SKILL.md', 'docs/ja-JP/skills/a/SKILL.md', '.cursor/skills/a/SKILL.md'];
  expect(
    await catalogPack(scratch(Object.fromEntries(paths.map((path) => [path, skillMd('a')]))), {}, fakeTerminal()),
  ).toBe(0);
});

it('finds nothing in an override of a shipped skill whose id has _, and routes to it by the shipped keywords', async () => {
  const [dir, terminal] = [
    scratch({ 'pr_review/SKILL.md': skillMd('pr_review', 'Ours.', 'Our way.') }),
    fakeTerminal(),
  ];
  expect(await catalogLint(dir, {}, terminal)).toBe(0);
  expect(terminal.printed.stdout).toContain('0 errors, 0 warnings');
  await catalogRoute(dir, 'look at this merge request', {}, terminal);
  expect(terminal.printed.stdout).toMatch(/^pr_review .* yes .*keyword "merge request"/m);
});

it('does not mark a skill for auto that a run here would leave out', async () => {
  const dir = scratch({
    'gated.yaml': skillEntry('gated', 'content: {body: T.}\nrequired_env: [TOKEN]\nmatch_keywords: [tide]'),
  });
  const route = async (env: Record<string, string>) => {
    const terminal = fakeTerminal(env);
    await catalogRoute(dir, 'the tide', { output: 'json' }, terminal);
    return JSON.parse(terminal.printed.stdout).skills;
  };
  expect(await route({})).toMatchObject([{ chosen: false, leftOut: expect.stringContaining('the variable TOKEN') }]);
  expect(await route({ TOKEN: 'set' })).toMatchObject([{ chosen: true }]);
});

import { chmodSync, symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { repository, sample, samples } from '../../../tests/support/paths.ts';
import { scratch, writeFiles } from '../../../tests/support/scratch.ts';
import { bodyIn, fileIn, idsIn, formatProblems, skillMd } from '../../../tests/support/skills.ts';
import { MiB } from '../../limits.ts';
import { createSkillRouter } from '../../routing/router.ts';
import { findUnmetGates, type Catalog } from '../catalog.ts';
import { loadCatalogFolder } from './folder.ts';

function linked(files: Record<string, string>, links: Record<string, string>) {
  const root = scratch(files);
  for (const [path, target] of Object.entries(links)) symlinkSync(target, join(root, path));
  return root;
}

const keptIn = (catalog: Catalog) => [...catalog.libraries.values()].flatMap((files) => [...files.keys()]).sort();

describe('a library', () => {
  it('loads nested, hidden and lower-case skills, and skips .git and node_modules', () => {
    const paths = [
      'a/SKILL.md',
      'a/inner/SKILL.md',
      '.agents/b/skill.md',
      '.git/c/SKILL.md',
      'a/node_modules/d/SKILL.md',
    ];
    const files = Object.fromEntries(paths.map((path) => [path, skillMd(path.split('/').at(-2)!)]));
    const catalog = loadCatalogFolder(scratch({ ...files, 'a/own.md': 'A', 'a/inner/own.md': 'I' }));
    expect(idsIn(catalog)).toEqual(['a', 'b', 'inner']);
    expect(catalog.skills.get('a')?.files).toEqual(['a/SKILL.md', 'a/own.md']);
    expect(catalog.skills.get('inner')?.files).toEqual(['a/inner/SKILL.md', 'a/inner/own.md']);
  });

  it('may itself be one skill', () => {
    const root = scratch({ 'solo/SKILL.md': '---\ndescription: D\n---\nText.', 'solo/resources/r.md': 'R' });
    const skill = loadCatalogFolder(join(root, 'solo')).skills.get('solo');
    expect(skill).toMatchObject({ folder: '', files: ['SKILL.md', 'resources/r.md'] });
  });

  it('keeps the first by path of two with one id, and reports the other', () => {
    const catalog = loadCatalogFolder(
      scratch({ 'z/SKILL.md': skillMd('same', 'Z'), 'a/SKILL.md': skillMd('same', 'A') }),
    );
    expect(bodyIn(catalog, 'same')).toBe('A');
    expect(formatProblems(catalog)).toEqual([
      expect.stringMatching(/z\/SKILL.md: .*"same" is defined twice.* a\/SKILL.md/),
    ]);
  });

  it('preserves binary content and the executable bit', () => {
    const bytes = Buffer.from([0, 255, 13, 10, 0xef, 0xbb]);
    const root = scratch({ 'a/SKILL.md': skillMd('a'), 'a/x.bin': bytes, 'a/run.sh': '#!/bin/sh\r\n' });
    chmodSync(join(root, 'a/run.sh'), 0o755);
    const catalog = loadCatalogFolder(root);
    expect(catalog.read(fileIn(catalog, 'a', 'a/x.bin'))).toEqual(bytes);
    expect(['a/x.bin', 'a/run.sh'].map((path) => fileIn(catalog, 'a', path).executable)).toEqual([undefined, true]);
  });

  it('gives a skill the nearest _shared and what it links to, and keeps nothing else', () => {
    const catalog = loadCatalogFolder(
      scratch({
        'team/a/SKILL.md': skillMd('a', 'See [it](../../docs/my%20guide.md#top), ../../.env and ../../../out.md.'),
        'team/a/resources/r.md': 'From here `../../../docs/x.md`, and from my root ../notes.md.',
        'team/_shared/core/near.md': 'N',
        'team/notes.md': 'N',
        '_shared/far.md': 'F',
        'docs/my guide.md': 'G',
        'docs/x.md': 'X',
        'docs/unlinked.md': 'U',
        '.env': 'KEY=1',
      }),
    );
    const sharedFiles = ['docs/my guide.md', 'docs/x.md', 'team/_shared/core/near.md', 'team/notes.md'];
    expect(catalog.skills.get('a')).toMatchObject({ sharedFolder: 'team/_shared', sharedFiles });
    expect(keptIn(catalog)).toEqual([...sharedFiles, 'team/a/SKILL.md', 'team/a/resources/r.md'].sort());
  });

  it("excludes a .env in a skill's folder with a warning, even through a link", () => {
    const files = { 'a/SKILL.md': skillMd('a'), 'a/.env': 'KEY=1', 'a/.env.example': 'KEY=' };
    const catalog = loadCatalogFolder(linked(files, { 'a/notes.md': '.env' }));
    expect(keptIn(catalog)).toEqual(['a/.env.example', 'a/SKILL.md']);
    expect(catalog.problems.map(({ path }) => path)).toEqual(['a/.env', 'a/notes.md']);
  });

  it("changes a skill's digest only when its own files change", () => {
    const root = scratch({ 'a/SKILL.md': skillMd('a'), 'a/r.md': '1', 'b/SKILL.md': skillMd('b') });
    const before = loadCatalogFolder(root).skills;
    const after = loadCatalogFolder(writeFiles(root, { 'a/r.md': '2' })).skills;
    expect(['a', 'b'].map((id) => before.get(id)?.digest === after.get(id)?.digest)).toEqual([false, true]);
  });

  it('is rejected over 32 MiB without being read, naming the limit and the file', () => {
    const root = scratch({ 'a/SKILL.md': skillMd('a'), 'a/huge.bin': '', 'unrelated.iso': '' });
    truncateSync(join(root, 'unrelated.iso'), 4096 * MiB);
    expect(idsIn(loadCatalogFolder(root))).toEqual(['a']);
    // Node can't read a file this large, so this message proves that nothing tried to.
    truncateSync(join(root, 'a/huge.bin'), 4096 * MiB);
    expect(() => loadCatalogFolder(root)).toThrow(/the limit for a catalog is 32 MiB.*a\/huge.bin \(4096 MiB\)/);
  });

  it('is rejected if it is missing or is a file', () => {
    const root = scratch({ 'file.md': '' });
    expect(() => loadCatalogFolder(join(root, 'gone'))).toThrow('gone: there is no such folder');
    expect(() => loadCatalogFolder(join(root, 'file.md'))).toThrow('is a file');
  });
});

describe('symbolic links', () => {
  it('load a file or a folder inside the root, and an alias is no duplicate', () => {
    const files = { 'store/a.md': skillMd('a'), 'a/keep': '', 'real/SKILL.md': skillMd('b'), 'common/r.md': 'R' };
    const links = { 'a/SKILL.md': '../store/a.md', alias: 'real', 'real/resources': '../common' };
    const catalog = loadCatalogFolder(linked(files, links));
    expect([idsIn(catalog), catalog.problems]).toEqual([['a', 'b'], []]);
    expect(catalog.skills.get('b')?.files).toEqual(['real/SKILL.md', 'real/resources/r.md']);
  });

  it('are reported if they leave the root, are broken or loop', () => {
    const files = { 'root-2/SKILL.md': skillMd('out'), 'root/a/SKILL.md': skillMd('a'), 'root/.git/config': 'token' };
    const links = { 'root/out': '../root-2', 'root/gone': 'nothing', 'root/self': 'self', 'root/a/up': '..' };
    const catalog = loadCatalogFolder(join(linked(files, { ...links, 'root/a/git': '../.git/config' }), 'root'));
    expect(keptIn(catalog)).toEqual(['a/SKILL.md']);
    expect(formatProblems(catalog)).toEqual([
      expect.stringMatching(/^error: a\/git: .*outside the catalog/),
      expect.stringMatching(/^warning: a\/up: .*a folder that holds it/),
      expect.stringMatching(/^error: gone: .*leads nowhere/),
      expect.stringMatching(/^error: out: .*outside the catalog/),
      expect.stringMatching(/^error: self: .*leads nowhere/),
    ]);
  });

  it('of a ConfigMap volume give each skill once', () => {
    const root = linked({ '..2026_01_01/a/SKILL.md': skillMd('a') }, { '..data': '..2026_01_01', a: '..data/a' });
    const catalog = loadCatalogFolder(root);
    expect([keptIn(catalog), catalog.problems]).toEqual([['a/SKILL.md'], []]);
  });

  it('that multiply exponentially are rejected', () => {
    const levels = Array.from({ length: 30 }, (_, level) => level);
    const files = levels.flatMap((level) => levels.map((name) => [`d${level}/f${name}`, '']));
    const links = levels
      .slice(1)
      .flatMap((level) => ['x', 'y'].map((name) => [`d${level - 1}/${name}`, `../d${level}`]));
    expect(() => loadCatalogFolder(linked(Object.fromEntries(files), Object.fromEntries(links)))).toThrow(
      'more than 100,000',
    );
  });
});

it('ships usable skills and the echo agent', () => {
  const catalog = loadCatalogFolder(join(repository, 'config'));
  expect([idsIn(catalog), catalog.problems]).toEqual([
    ['bug_fixing', 'echo_skill', 'feature_planning', 'issue_triage', 'pr_review', 'release_process'],
    [],
  ]);
  expect([...catalog.skills.values()].flatMap((skill) => findUnmetGates(skill, {}))).toEqual([]);
  expect(bodyIn(catalog, 'echo_skill')).toContain('SKILL_ECHO_OK');
  expect(catalog.agents.get('echo')?.type).toBe('echo');
  expect(createSkillRouter(catalog).route('cut a patch release')[0]?.id).toBe('release_process');
});

describe.skipIf(!samples)('the samples', { tags: ['optional'] }, () => {
  it.each([
    ['oh-my-agent', 33],
    ['wshobson-agents', 178],
  ])('of %s load without diagnostics', (name, skills) => {
    const catalog = loadCatalogFolder(sample(name));
    expect([catalog.skills.size, catalog.problems]).toEqual([skills, []]);
  });

  it('of agentic-orchestration give 168 providers, 4 skills and 7 MCP servers', () => {
    const catalog = loadCatalogFolder(sample('agentic-orchestration', 'config'));
    expect([catalog.agents.size, catalog.skills.size]).toEqual([168, 4]);
    expect([...catalog.agents.values()].filter(({ baseUrl }) => baseUrl)).toEqual([]);
    expect([catalog.mcpServers.size, catalog.problems]).toEqual([7, []]);
  });
});

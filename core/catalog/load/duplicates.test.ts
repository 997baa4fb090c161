import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { repository } from '../../../tests/support/paths.ts';
import { scratch } from '../../../tests/support/scratch.ts';
import { bodyIn, loadTestCatalog, idsIn, formatProblems, skillEntry, skillMd } from '../../../tests/support/skills.ts';
import { manifestText } from '../../../tests/support/workflow.ts';
import { readDocuments } from '../../parse/document.ts';
import { createSkillRouter } from '../../routing/router.ts';
import { loadWorkflowDocument } from '../../workflow/definition.ts';
import { expandWorkflow } from '../../workflow/expand.ts';
import type { Catalog } from '../catalog.ts';
import { createAgentLayer, mergeCatalogs } from '../layers.ts';
import { packCatalog, readConfigMaps } from '../pack/config-maps.ts';
import { loadCatalogFolder } from './folder.ts';

/** Creates a skill `a` in each folder, with the folder's path as its body. */
const skillsAt = (...folders: string[]) =>
  Object.fromEntries(folders.map((folder) => [`${folder}/SKILL.md`, skillMd('a', folder, 'Reads tide tables.')]));

const manifest = (name: string) => JSON.stringify({ name });

function start(catalog: Catalog, fields: object) {
  const steps = [{ id: 's', agent: 'e', description: 'Read the tide tables.', ...fields }];
  const [document] = readDocuments(manifestText({ steps }), 'w.yaml');
  const withAgent = mergeCatalogs([catalog, createAgentLayer([{ id: 'e', type: 'echo' }])]);
  const {
    steps: [step],
    warnings,
  } = expandWorkflow(loadWorkflowDocument(document!, 'w').definition, withAgent);
  const { skills, skillsOnDemand } = step!.spec;
  return { bodies: [...skills, ...skillsOnDemand].map((id) => bodyIn(catalog, id)), warnings };
}

function pushed(catalog: Catalog) {
  const maps = packCatalog(catalog, { name: 'default' });
  return readConfigMaps(maps.slice(-1), new Map(maps.map((map) => [map.metadata.name, map])));
}

describe('among skills with the same name', () => {
  it.each([
    ['skills/a', 'docs/ja-JP/skills/a', '.cursor/skills/a'],
    ['skills/a', '.agents/skills/a', '.claude/skills/a', 'examples/a', 'a'],
    ['skills/team/a', 'skills/ja/a', 'skills/.old/a', 'i18n/de/skills/a'],
    ['agent_skills/a', '.claude/skills/a'],
    ['plugins/hr/skills/a', 'docs/zh-CN/skills/a', 'ja/skills/a', '.codex/skills/a'],
    ['.claude/skills/a', 'docs/skills/a', '.cursor/skills/a'],
    ['docs/en/skills/a', 'docs/de/skills/a'],
    ['skills/ml/a', '.cursor/skills/a', 'docs/ja-JP/skills/ml/a'],
    ['plugins/p/skills/it/a', '.cursor/skills/it/a', 'docs/skills/a'],
    ['skills/a', 'skills/a/ja', 'skills/de/a'],
  ])('%s wins over translations and copies, with one warning', (own, ...copies) => {
    const catalog = loadTestCatalog(skillsAt(own, ...copies));
    expect(idsIn(catalog)).toEqual(['a']);
    expect(bodyIn(catalog, 'a')).toBe(own);
    expect(formatProblems(catalog)).toEqual([expect.stringMatching(`^warning: .*The one in ${own}/SKILL.md is used`)]);
  });

  it.each(['skills/hr', 'hr', 'plugins/p/skills/hr'])(
    '%s is not a translation, although its name is a language code',
    (own) => {
      const folders = [own, '.cursor/skills/hr', 'docs/ja-JP/skills/hr'];
      const catalog = loadTestCatalog(...folders.map((folder) => ({ [`${folder}/SKILL.md`]: skillMd('hr', folder) })));
      expect(bodyIn(catalog, 'hr')).toBe(own);
    },
  );

  it('the one that skills/ links to wins', () => {
    const root = scratch(skillsAt('.store/a', '.cursor/skills/a'));
    mkdirSync(join(root, 'skills'));
    symlinkSync('../.store/a', join(root, 'skills/a'));
    expect(bodyIn(loadCatalogFolder(root), 'a')).toBe('.store/a');
  });

  it.each([{ skills: ['a'] }, { skills: 'auto' }, { skillsOnDemand: ['*'] }])(
    'a run with %j names the one that it uses, also from a pack',
    (fields) => {
      const catalog = loadTestCatalog(skillsAt('skills/a', 'docs/ja-JP/skills/a'));
      const named = expect.stringMatching(
        /one in skills\/a\/SKILL.md is used, and not docs\/ja-JP\/skills\/a\/SKILL.md/,
      );
      for (const each of [catalog, pushed(catalog)])
        expect(start(each, fields)).toEqual({ bodies: ['skills/a'], warnings: [named] });
    },
  );

  it('a run that uses none of them has no warning', () => {
    const catalog = loadTestCatalog(skillsAt('skills/a', '.cursor/skills/a'), { 'skills/b/SKILL.md': skillMd('b') });
    expect(start(catalog, { skills: ['b'] }).warnings).toEqual([]);
  });

  it('a translation never replaces an original that fails to load', () => {
    const catalog = loadTestCatalog(skillsAt('docs/ja-JP/skills/a'), { 'skills/a/SKILL.md': '---\nname: a' });
    expect(() => start(catalog, { skills: ['a'] })).toThrow(/did not load: skills\/a\/SKILL.md/);
  });
});

describe('skills with the same name in two plugins', () => {
  const files = {
    ...skillsAt('plugins/one/skills/a', 'plugins/dir/skills/a'),
    'plugins/dir/.claude-plugin/plugin.json': manifest('two'),
  };

  it('can both be used, as PLUGIN:NAME, also from a pack', () => {
    for (const catalog of [loadTestCatalog(files), pushed(loadTestCatalog(files))]) {
      expect(start(catalog, { skills: ['one:a', 'two:a'] })).toEqual({
        bodies: ['plugins/one/skills/a', 'plugins/dir/skills/a'],
        warnings: [],
      });
      expect(start(catalog, { skillsOnDemand: ['two:*'] }).bodies).toEqual(['plugins/dir/skills/a']);
    }
  });

  it('resolve the plain name to the first, and the run says how to name the other', () => {
    expect(start(loadTestCatalog(files), { skills: ['a'] })).toEqual({
      bodies: ['plugins/dir/skills/a'],
      warnings: [expect.stringContaining('name it "one:a"')],
    });
  });

  it.each([
    ['{"name": "two",}', 'it is not valid JSON'],
    ['// Ours\n{"name": "two"}', 'it is not valid JSON'],
    ['', 'it is not valid JSON'],
    [manifest('Our tools'), 'its "name" must be'],
    [Buffer.from(`\uFEFF${manifest('two')}`, 'utf16le'), 'it is not UTF-8 text'],
  ])("have their folder's name where the manifest is %j, and the catalog and the run say why", (content, why) => {
    const path = 'plugins/dir/.claude-plugin/plugin.json';
    const own = loadCatalogFolder(scratch({ ...files, [path]: content }));
    const cause = `${path}: the plugin's name is not read from this manifest: ${why}`;
    expect(formatProblems(own)).toContainEqual(expect.stringMatching(`^warning: .*${cause}`));
    for (const catalog of [own, pushed(own)]) {
      expect(start(catalog, { skills: ['dir:a'] }).bodies).toEqual(['plugins/dir/skills/a']);
      expect(() => start(catalog, { skills: ['two:a'] })).toThrow(cause);
    }
  });

  it('can both be used where each plugin is a layer', () => {
    const plugin = (name: string) =>
      loadTestCatalog({ 'skills/a/SKILL.md': skillMd('a', name), '.claude-plugin/plugin.json': manifest(name) });
    const catalog = mergeCatalogs([plugin('one'), plugin('two')]);
    expect(start(catalog, { skills: ['one:a', 'two:a'] }).bodies).toEqual(['one', 'two']);
  });
});

describe('an override', () => {
  const shipped = loadCatalogFolder(join(repository, 'config'));

  it('by a SKILL.md inherits the routing of the shipped skill', () => {
    const { description } = shipped.skills.get('pr_review')!;
    const own = loadTestCatalog({
      'pr_review/SKILL.md': skillMd('pr_review', bodyIn(shipped, 'pr_review'), description),
    });
    const route = (catalog: Catalog) => createSkillRouter(catalog).route('look at this merge request');
    expect(route(shipped)[0]?.why).toContain('keyword');
    expect(route(mergeCatalogs([shipped, own]))).toEqual(route(shipped));
  });

  it('by an entry has only its own keywords', () => {
    const own = loadTestCatalog({ 'pr_review.yaml': skillEntry('pr_review') });
    expect(mergeCatalogs([shipped, own]).skills.get('pr_review')?.keywords).toEqual([]);
  });

  it.each([
    ['review/SKILL.md', '---\nname: pr_review\ndescription: Ours.', 'utf8'],
    ['review/SKILL.md', `\uFEFF${skillMd('pr_review')}`, 'utf16le'],
    ['ours.yaml', skillEntry('pr_review', 'content: {body: Größe}'), 'latin1'],
    ['ours.yaml', `\uFEFF${skillEntry('pr_review')}`, 'utf16le'],
    ['ours.yaml', 'agent_providers:\n  - id: x\nagent_skills:\n  - id: y\n  - { id: pr_review, content: [', 'utf8'],
    ['ours.yaml', 'id: y\ncontent: {body: Y}\n---\nid: pr_review\ncontent: [', 'utf8'],
  ] as const)(
    'in %s that fails to load is an error, identified by the id in its text: %j, %s',
    (path, text, encoding) => {
      const root = scratch({ [path]: '' });
      writeFileSync(join(root, path), text, encoding);
      const own = loadCatalogFolder(root);
      expect(formatProblems(own)).toContainEqual(
        expect.stringMatching(/^error: .*the skill "pr_review" is not loaded/),
      );
      expect(() => start(mergeCatalogs([shipped, own]), { skills: ['pr_review'] })).toThrow(`did not load: ${path}`);
    },
  );

  it('that fails to load rejects a run that names it, instead of falling back to the lower layer', () => {
    const own = loadTestCatalog({
      'pr_review/SKILL.md': '---\nname: pr_review',
      'agent_providers/a.yaml': 'id: openai\nmodel: [',
    });
    for (const catalog of [mergeCatalogs([shipped, own]), mergeCatalogs([shipped, pushed(own)])]) {
      expect(() => start(catalog, { skills: ['pr_review'] })).toThrow(/did not load: .*pr_review\/SKILL.md/);
      expect(() => start(catalog, { agent: 'openai' })).toThrow(/did not load: .*a\.yaml/);
    }
  });
});

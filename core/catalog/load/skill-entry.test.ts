import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { scratch } from '../../../tests/support/scratch.ts';
import { bodyIn, idsIn, formatProblems, skillEntry, skillMd } from '../../../tests/support/skills.ts';
import { findUnmetGates } from '../catalog.ts';
import { loadCatalogFolder } from './folder.ts';

const load = (files: Record<string, string>) =>
  loadCatalogFolder(
    scratch(Object.fromEntries(Object.entries(files).map(([path, text]) => [`agent_skills/${path}`, text]))),
  );

const one = (more: string) => load({ 'a.yaml': skillEntry('a', `content: {body: Text.}\n${more}`) });

describe('a skill entry', () => {
  it('gives the planner its fields, and the router both lists of keywords', () => {
    const more = `capabilities: Sorts\ngood_for: [mail, news]\nplanner_hint: Early\nuser_goal_keywords: [inbox, 1.10]
match_keywords: inbox, spam\ncontent: {summary: Short., body: Text.}`;
    expect(load({ 'a.yml': skillEntry('a', more) }).skills.get('a')).toMatchObject({
      source: 'agent_skills/a.yml',
      summary: 'Short.',
      capabilities: 'Sorts',
      goodFor: 'mail, news',
      plannerHint: 'Early',
      keywords: ['inbox', '1.10', 'spam'],
      inject: { target: 'task', heading: '## a (skill)' },
    });
  });

  it.each([
    ['Task-Description', 'task'],
    ['backstory', 'backstory'],
    ['AGENT_BACKSTORY', 'backstory'],
    ['both', 'both'],
    ['task-description-and-backstory', 'both'],
  ])('reads the target %s', (typed, target) => {
    expect(one(`inject: {target: ${typed}}`).skills.get('a')?.inject.target).toBe(target);
  });

  it('is refused by name and line for an unknown target', () => {
    expect(formatProblems(one('inject: {target: backstry}'))).toEqual([
      expect.stringMatching(
        /^error: agent_skills\/a.yaml:4:18: the skill "a" is not loaded: .*Did you mean "backstory"/,
      ),
    ]);
  });

  it('warns if max_chars is raised to 100, a field is misspelt, or a heading became a comment', () => {
    const catalog = one('require_env: [X]\ninject:\n  max_chars: 5\n  heading: ## Title');
    expect(catalog.skills.get('a')?.inject.maxChars).toBe(100);
    expect(formatProblems(catalog)).toEqual([
      expect.stringContaining('Did you mean "required_env"?'),
      expect.stringContaining('100 is used'),
      expect.stringContaining('inject.heading is empty'),
    ]);
  });

  it('prefers its body to its file, and strips the frontmatter of a Markdown file alone', () => {
    const catalog = load({
      'all.yaml': `agent_skills:
        - {id: a, description: A, content: {body: Inline., file: x.md}}
        - {id: b, description: B, content: {file: ./x.md}}
        - {id: c, description: C, content: {file: x.txt}}`,
      'x.md': '---\nk: v\n---\nFile.',
      'x.txt': '---\nk: v\n---\nFile.',
    });
    expect(idsIn(catalog).map((id) => bodyIn(catalog, id))).toEqual(['Inline.', 'File.', '---\nk: v\n---\nFile.']);
    expect(formatProblems(catalog)).toEqual([expect.stringContaining('content.file is ignored')]);
  });

  it.each([
    ['../../secret.md', 'is outside the catalog'],
    ['/secret.md', 'is outside the catalog'],
    ['text.mdd', 'Did you mean "text.md"?'],
    ['.env', 'may hold keys'],
  ])('is refused for the content.file %s', (file, why) => {
    const root = scratch({
      'secret.md': 'Secret.',
      'catalog/agent_skills/.env': 'KEY=1',
      'catalog/agent_skills/text.md': 'Text.',
      'catalog/agent_skills/a.yaml': skillEntry('a', `content: {file: ${file}}`),
    });
    const catalog = loadCatalogFolder(join(root, 'catalog'));
    expect(idsIn(catalog)).toEqual([]);
    expect(formatProblems(catalog)).toEqual([expect.stringMatching(/^error: .*the skill "a" is not loaded/)]);
    expect(formatProblems(catalog)[0]).toContain(why);
  });

  it('is gated on missing variables and files, with paths relative to the entry', () => {
    const gates =
      'required_env: [A, B, constructor]\nrequired_env_any: [C, D]\nrequired_files: [../../VERSION, gone.md]';
    const root = scratch({ VERSION: '1', 'c/agent_skills/a.yaml': skillEntry('a', `content: {body: T}\n${gates}`) });
    const skill = loadCatalogFolder(join(root, 'c')).skills.get('a')!;
    expect(findUnmetGates(skill, { A: '1', B: ' ' })).toEqual([
      'the variable B',
      'the variable constructor',
      'one of the variables C, D',
      'the file gone.md',
    ]);
    expect(findUnmetGates(skill, { A: '1', B: '1', constructor: '1', D: '1' })).toEqual(['the file gone.md']);
  });

  it("owns its content file's folder, in which YAML files are resources", () => {
    const catalog = load({
      'a.yaml': skillEntry('a', 'content: {file: a/text.md}'),
      'a/text.md': 'Text.',
      'a/resources/sample.yaml': 'kind: Pod',
      'b.yaml': skillEntry('b', 'content: {file: texts/b.md}'),
      'c.yaml': skillEntry('c', 'content: {file: texts/c.md}'),
      'texts/b.md': 'B.',
      'texts/c.md': 'C.',
    });
    expect(catalog.skills.get('a')?.files).toEqual(['agent_skills/a/resources/sample.yaml', 'agent_skills/a/text.md']);
    expect(catalog.skills.get('b')).toMatchObject({ folder: undefined, files: [] });
    expect(catalog.problems).toEqual([]);
  });

  it('may wrap a SKILL.md, which then does not also load as an ungated skill', () => {
    const catalog = load({
      'a.yaml': skillEntry('a', 'content: {file: wrapped/SKILL.md}'),
      'wrapped/SKILL.md': skillMd('wrapped'),
    });
    expect(idsIn(catalog)).toEqual(['a']);
    expect(bodyIn(catalog, 'a')).toBe('Body of wrapped.');
  });
});

describe('files of entries', () => {
  it('are skipped if they are named readme or index, or start with _', () => {
    const names = ['README.yaml', 'index.yml', '_draft.yaml', '_old/a.yaml', 'deep/er/kept.yaml'];
    const catalog = load(Object.fromEntries(names.map((name, at) => [name, skillEntry(`s${at}`)])));
    expect([idsIn(catalog), catalog.problems]).toEqual([['s4'], []]);
  });

  it('lose only the bad entry, and name it', () => {
    const catalog = load({
      'broken.yaml': 'id: lost\ndescription: a: b\n',
      'list.yaml':
        'agent_skills:\n  - {id: no_text, description: D}\n  - 7\n  - {id: good, description: D, content: {body: T}}',
      'two.yaml': `${skillEntry('first')}---\n${skillEntry('second')}`,
    });
    expect(idsIn(catalog)).toEqual(['first', 'good', 'second']);
    expect(formatProblems(catalog)).toEqual([
      expect.stringMatching(/broken.yaml:2:\d+: the skill "lost" is not loaded: a colon/),
      expect.stringMatching(/list.yaml:2:\d+: the skill "no_text" is not loaded: it has no text/),
      expect.stringMatching(/list.yaml:3:\d+: .*must be a map of fields/),
    ]);
  });

  it("are distinguished from other tools' YAML in a plain library", () => {
    const catalog = loadCatalogFolder(
      scratch({
        'a.yaml': skillEntry('a'),
        'broken.yaml': skillEntry('broken', 'content: [unclosed'),
        '.github/ci.yml': 'jobs:\n  x:\n    steps:\n      - id: a\n        content: b',
        'chart/pod.yaml': '{{- if .Values.x }}\nkind: Pod\n{{- end }}',
        'rule.yaml': 'id: r1\ndescription: A rule.\nseverity: high',
        'b/SKILL.md': skillMd('b'),
        'b/example.yaml': skillEntry('example'),
      }),
    );
    expect(idsIn(catalog)).toEqual(['a', 'b']);
    expect(formatProblems(catalog)).toEqual([expect.stringContaining('the skill "broken" is not loaded')]);
  });
});

import { spawnSync } from 'node:child_process';
import { chmodSync, cpSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import MarkdownIt from 'markdown-it';
import { describe, expect, it } from 'vitest';
import { lintFolder } from '../../core/catalog/lint/lint.ts';
import { loadCatalogFolder } from '../../core/catalog/load/folder.ts';
import { sha256Hex } from '../../core/digest.ts';
import { composePrompt } from '../../core/prompt/compose.ts';
import { composeReviewerPrompt } from '../../core/prompt/reviewer.ts';
import { formatPersona } from '../../core/prompt/sections.ts';
import { repository, sample, samples } from '../../tests/support/paths.ts';
import { promptInput, type PromptOptions } from '../../tests/support/prompt.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { bodyIn, skillEntry, skillMd } from '../../tests/support/skills.ts';
import { buildCatalogPatch, escapeProposalText } from './patch.ts';
import type { CatalogProposal } from './proposals.ts';

function proposal(text: string, skill: string | undefined, more: Partial<CatalogProposal> = {}): CatalogProposal {
  const subject = { agent: 'writer', attached: skill === undefined ? [] : [skill], read: [] };
  return { id: sha256Hex(text + skill).slice(0, 8), kind: 'lesson', text, run: 'r', step: 'work', subject, ...more };
}

const check = (text: string, skill: string, kind: CatalogProposal['kind'] = 'checklist') =>
  proposal(text, skill, { kind, reviewer: 'judge' });

const TOOLS = { git: ['git', 'apply', '--whitespace=error'], patch: ['patch', '-p1', '--fuzz=0', '--batch'] };

function run([command, ...args]: string[], cwd: string, input = '') {
  const env = { PATH: process.env.PATH, HOME: cwd, GIT_CONFIG_NOSYSTEM: '1' };
  const { status, stderr } = spawnSync(command!, args, { cwd, input, env, encoding: 'utf8' });
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
}

/** Applies the patch, and checks that it adds no lint diagnostics and that nothing is proposed again. */
function apply(dir: string, proposals: CatalogProposal[], tool = TOOLS.git) {
  const problems = () => lintFolder(dir).problems.map(({ path, message }) => path + message.replaceAll(/[\d,]/g, ''));
  const before = problems();
  const patch = buildCatalogPatch(dir, proposals);
  expect(patch.warnings).toEqual([]);
  run(tool, patch.base, patch.text);
  expect(problems()).toEqual(before);
  expect(buildCatalogPatch(dir, proposals)).toMatchObject({ text: '', proposals: [], applied: proposals.length });
  return patch.proposals.map(({ file }) => file);
}

function composeStepPrompt(dir: string, skill: string, options: PromptOptions = {}) {
  const { prompt } = composePrompt(promptInput(loadCatalogFolder(dir), { skills: [skill], ...options }));
  return prompt.system + prompt.user;
}

function composeReview(dir: string, skill: string, options: PromptOptions = {}) {
  const catalog = loadCatalogFolder(dir);
  const judge = catalog.agents.get('judge') ?? { id: 'judge', type: 'echo' };
  const input = promptInput(catalog, { skills: [skill], ...options });
  const { prompt } = composeReviewerPrompt(input, judge, { output: '', findings: '' });
  return prompt.system + prompt.user;
}

const read = (...path: string[]) => readFileSync(join(...path), 'utf8');
const entry = (more: string) => ({ 'agent_skills/api.yaml': skillEntry('api', more) });

const LAYOUTS: Record<string, [Record<string, string>, string]> = {
  'a SKILL.md folder': [{ 'api/SKILL.md': skillMd('api', 'OLD') }, 'api/SKILL.md'],
  'a skill of two layers': [
    { 'api/SKILL.md': skillMd('api', 'OLD'), 'api/resources/checklist.md': '- [ ] Tests\n' },
    'api/resources/lessons-learned.md',
  ],
  'a skill that has its lessons': [
    { 'api/SKILL.md': skillMd('api', 'OLD'), 'api/lessons-learned.md': '# Lessons\n\nSome.\n' },
    'api/lessons-learned.md',
  ],
  'a content file': [{ ...entry('content: {file: a.md}'), 'agent_skills/a.md': 'OLD\nmore\n' }, 'agent_skills/a.md'],
  'a literal block': [entry('content:\n  body: |\n    OLD\n\n# Why\ninject: {target: both}'), 'agent_skills/api.yaml'],
  'a block that ends its file': [entry('content:\n  body: |-\n      OLD'), 'agent_skills/api.yaml'],
  'a folded block': [entry('content:\n  body: >\n    OLD\n    more\n  summary: S'), 'agent_skills/api.yaml'],
  'a plain value with a comment': [entry('content:\n  body: OLD # why\n  summary: S'), 'agent_skills/api.yaml'],
  'a flow map': [entry("content: {body: 'OLD', summary: S}"), 'agent_skills/api.yaml'],
  JSON: [{ 'a.yaml': '{\n"id": "api", "description": "D",\n"content": {"body": "OLD"}\n}\n' }, 'a.yaml'],
  'a list with an alias': [
    {
      'all.yaml':
        'agent_skills:\n- id: web\n  description: Pages\n  content: {body: &same OLD}\n' +
        '- id: api\n  description: Routes\n  content:\n    body: *same\n',
    },
    'all.yaml',
  ],
  'a second document': [
    { 'all.yaml': `${skillEntry('web')}---\n${skillEntry('api', 'content: {body: OLD}')}` },
    'all.yaml',
  ],
};

const SAVED: Record<string, (text: string) => string> = {
  LF: (text) => text,
  'CRLF, a BOM and no last newline': (text) => `\uFEFF${text.trimEnd().replaceAll('\n', '\r\n')}`,
};

describe.each(Object.entries(SAVED))('files saved with %s', (_, save) => {
  it.each(Object.entries(LAYOUTS))('adds lessons that reach the prompt, for %s', (_name, [files, file]) => {
    for (const tool of Object.values(TOOLS)) {
      const dir = scratch(Object.fromEntries(Object.entries(files).map(([path, text]) => [path, save(text)])));
      expect(apply(dir, [proposal('Use "cursors": # always', 'api'), proposal('Two', 'api')], tool)).toEqual([
        file,
        file,
      ]);
      apply(dir, [proposal('Three', 'api')], tool);
      expect(composeStepPrompt(dir, 'api')).toMatch(
        /OLD[^]*\n## Lessons from past runs\n\n- Use "cursors": # always \(retro \w{8}\)\n- Two .*\n- Three /,
      );
      const isWindows = /^\uFEFF(?:[^\n]|\r\n)*$/.test(read(dir, file));
      expect(isWindows).toBe(file in files && save('') !== '');
    }
  });
});

it('changes no other line of an entry', () => {
  const dir = scratch(entry('content:\n  body: |\n    Old.\n\ninject:   {heading: "## A"}  # why'));
  const { id } = proposal('New.', 'api');
  apply(dir, [proposal('New.', 'api')]);
  expect(read(dir, 'agent_skills/api.yaml')).toBe(
    'id: api\ndescription: About api.\ncontent:\n  body: |\n    Old.\n\n    ## Lessons from past runs\n\n' +
      `    - New. (retro ${id})\n\ninject:   {heading: "## A"}  # why\n`,
  );
});

it('keeps mixed line endings, and a mode', () => {
  const text = '---\r\nname: api\ndescription: D\r\n---\nOne\r\nTwo\n';
  const dir = scratch({ 'api/SKILL.md': text });
  chmodSync(join(dir, 'api/SKILL.md'), 0o755);
  const patch = buildCatalogPatch(dir, [proposal('New.', 'api')]);
  expect(spawnSync('git', ['apply'], { cwd: dir, input: patch.text }).status).toBe(0);
  expect(read(dir, 'api/SKILL.md').startsWith(text)).toBe(true);
  expect(statSync(join(dir, 'api/SKILL.md')).mode & 0o100).toBe(0o100);
});

describe.each(Object.entries(TOOLS))('with %s', (_, tool) => {
  it.each(['my skills', 'prüf "x" \\y'])('applies below the folder %s of a repository', (folder) => {
    const top = scratch({ [`${folder}/a b/api/SKILL.md`]: skillMd('api') });
    run(['git', 'init', '-q'], top);
    const dir = join(top, folder);
    expect(buildCatalogPatch(dir, []).base).toBe(top);
    apply(dir, [proposal('Lesson.', 'api'), check('Check.', 'api')], tool);
    expect(composeStepPrompt(dir, 'api')).toContain('Lesson.');
    expect(composeReview(dir, 'api')).toContain('- [ ] Check.');
  });

  it('changes the target of a linked file', () => {
    const dir = scratch({ 'texts/_api/SKILL.txt': skillMd('api'), 'api/notes.md': 'Notes.' });
    symlinkSync('../texts/_api/SKILL.txt', join(dir, 'api/SKILL.md'));
    apply(dir, [proposal('Lesson.', 'api')], tool);
    expect(read(dir, 'texts/_api/SKILL.txt')).toContain('Lesson.');
  });
});

it("applies from the catalog's own folder in a repository, too", () => {
  const top = scratch({ 'team/skills/api/SKILL.md': skillMd('api') });
  run(['git', 'init', '-q'], top);
  const dir = join(top, 'team/skills');
  run(TOOLS.git, dir, buildCatalogPatch(dir, [proposal('Lesson.', 'api')]).text);
  expect(composeStepPrompt(dir, 'api')).toContain('Lesson.');
});

describe('a body with a limit', () => {
  const limited = (chars: number) =>
    scratch(entry(`content: {body: ${'x'.repeat(chars)}END}\ninject: {max_chars: 200}`));

  it('has its max_chars raised, so that nothing is cut', () => {
    const dir = limited(190);
    apply(dir, [proposal('One.', 'api'), proposal('Two.', 'api')]);
    expect(composeStepPrompt(dir, 'api')).toMatch(/END[^]*One\.[^]*Two\. \(retro \w{8}\)/);
  });

  it('gets the lesson at its start if it is already truncated, and shows as much as before', () => {
    const dir = limited(400);
    apply(dir, [proposal('One.', 'api'), proposal('Two.', 'api')]);
    expect(composeStepPrompt(dir, 'api')).toMatch(/One\..*\n- Two\.[^]*\nx{199}…/);
  });

  it("gets the lesson at its start if the prompt's cap would truncate it", () => {
    const dir = scratch({ 'api/SKILL.md': skillMd('api', 'Long. '.repeat(5000)), 'api/resources/a.md': 'A.' });
    expect(apply(dir, [proposal('Lesson.', 'api')])).toEqual(['api/SKILL.md']);
    expect(composeStepPrompt(dir, 'api')).toContain('Lesson.');
  });

  it('is named in a warning if the lesson takes it over that cap', () => {
    const dir = scratch({ 'api/SKILL.md': skillMd('api', 'x'.repeat(23_990)) });
    expect(buildCatalogPatch(dir, [proposal('Lesson.', 'api')]).warnings).toEqual([
      expect.stringMatching(/^with the patch, api\/SKILL.md: .* cuts it at 24,000/),
    ]);
  });
});

describe("a reviewer's lines", () => {
  const twoLayers = {
    'api/SKILL.md': skillMd('api'),
    'api/resources/checklist.md': '# Checks\n\n```\n## Checks from past reviews\n- fenced\n```\n',
    '_shared/core/common-checklist.md': '- [ ] Builds\n',
  };

  it("go to the skill's checklist, and a pattern to the common one", () => {
    const dir = scratch(twoLayers);
    expect(apply(dir, [check('Missed.', 'api'), check('Caught.', 'api', 'pattern')])).toEqual([
      'api/resources/checklist.md',
      '_shared/core/common-checklist.md',
    ]);
    expect(composeReview(dir, 'api', { complexity: 'complex' })).toMatch(
      /fenced\n```\n[^]*Missed\.[^]*Builds[^]*Caught\./,
    );
  });

  it.each([
    'id: judge\ntype: echo\nbackstory: You are exact. # why\n',
    'id: judge\ntype: echo\nrole: |\n  Judge\n\n# end\n',
    'agent_providers:\n  - {id: api, type: echo}\n  - {id: judge, type: echo}\n',
    'agent_providers:\n  - &base {id: a, type: echo, backstory: You are exact.}\n  - <<: *base\n    id: judge',
  ])("go to the reviewer's backstory where the skill has no folder: %j", (agents) => {
    const dir = scratch({ ...entry('content: {body: B}'), 'agent_providers/a.yaml': agents });
    const before = loadCatalogFolder(dir).agents;
    expect(apply(dir, [check('One.', 'api'), check('Two.', 'api')])[0]).toBe('agent_providers/a.yaml');
    expect(composeReview(dir, 'api')).toMatch(/One\..*\n- \[ \] Two\./);
    for (const [id, agent] of loadCatalogFolder(dir).agents) {
      const { backstory = '', ...rest } = before.get(id)!;
      expect(agent).toMatchObject(rest);
      expect(id === 'judge' ? agent.backstory?.slice(0, backstory.length) : (agent.backstory ?? '')).toBe(backstory);
    }
  });

  it('go to the body where the step itself is the review', () => {
    const dir = scratch({ 'api/SKILL.md': skillMd('api') });
    apply(dir, [proposal('Missed.', 'api', { kind: 'checklist', reviewer: 'writer' })]);
    expect(composeStepPrompt(dir, 'api')).toContain('- [ ] Missed.');
  });

  it('go elsewhere, with a warning, where the checklist is not UTF-8', () => {
    const dir = scratch({ ...twoLayers, 'api/resources/checklist.md': Buffer.from('caf\xe9', 'latin1') });
    expect(buildCatalogPatch(dir, [check('Missed.', 'api')])).toMatchObject({
      proposals: [{ file: 'api/SKILL.md' }],
      warnings: [expect.stringContaining('api/resources/checklist.md: is not UTF-8')],
    });
  });
});

describe('quoted notes', () => {
  const note = 'See [x](gone.md), `resources/no.md`, <b>, ../web/secret.md, ${TOKEN} and {topic}';

  it('create no link, fill no variable and include no file', () => {
    const dir = scratch({
      ...entry('required_env: [TOKEN]\ncontent: {file: api/text.md}'),
      'agent_skills/api/text.md': 'Old.',
      'agent_skills/web/secret.md': 'Not its own.',
    });
    apply(dir, [proposal(note, 'api')]);
    expect(loadCatalogFolder(dir).skills.get('api')?.sharedFiles).toEqual([]);
    expect(composeStepPrompt(dir, 'api', { env: { TOKEN: 'hunter2' } })).not.toContain('hunter2');
  });

  it("fill no input in an agent's backstory", () => {
    const dir = scratch({ 'agent_providers/a.yaml': 'id: writer\ntype: echo\n' });
    apply(dir, [proposal(note, undefined)]);
    const told = formatPersona(loadCatalogFolder(dir).agents.get('writer')!, { topic: 'FILLED' });
    expect(told).toContain('topic');
    expect(told).not.toContain('FILLED');
  });

  it('read as they were written, once Markdown is rendered', () => {
    const parser = new MarkdownIt({ html: true });
    const unit = fc.constantFrom(...'\\`<>[]()!{}$./a&#;: -', '&lt;', '../', 'http://x');
    fc.assert(
      fc.property(fc.string({ unit }), (text) => {
        expect(parser.renderInline(`a ${escapeProposalText(text)} b`)).toBe(parser.utils.escapeHtml(`a ${text} b`));
      }),
    );
  });
});

describe('a line that the catalog has', () => {
  const lesson = proposal('Use cursors.', 'api');

  it.each([
    ['reworded and moved', '_shared/core/lessons-learned.md', `Page by cursor (retro ${lesson.id})\n`],
    ['without its tag', 'api/resources/notes.md', '- Use cursors.\r\n'],
  ])('is recognized %s', (_, path, text) => {
    expect(buildCatalogPatch(scratch({ 'api/SKILL.md': skillMd('api'), [path]: text }), [lesson]).applied).toBe(1);
  });

  it('is proposed again once it is removed', () => {
    const dir = scratch({ 'api/SKILL.md': skillMd('api') });
    apply(dir, [lesson]);
    writeFileSync(join(dir, 'api/SKILL.md'), skillMd('api'));
    expect(buildCatalogPatch(dir, [lesson]).proposals).toHaveLength(1);
  });
});

it('warns about a line that has no target in the catalog, and patches the others', () => {
  const dir = scratch({ 'api/SKILL.md': skillMd('api') });
  const { proposals, warnings } = buildCatalogPatch(dir, [proposal('A.', 'gone'), proposal('B.', 'api')]);
  expect(proposals.map(({ file }) => file)).toEqual([undefined, 'api/SKILL.md']);
  expect(warnings).toEqual([expect.stringContaining(`${dir} lacks the skill "gone" and the agent "writer".`)]);
});

it("does not change a skill that shares the patched skill's text through a YAML alias", () => {
  const dir = scratch(LAYOUTS['a list with an alias']![0]);
  apply(dir, [proposal('Lesson.', 'api')]);
  expect(bodyIn(loadCatalogFolder(dir), 'web')).toBe('OLD');
});

function teachEverySkill(source: string) {
  const dir = scratch();
  cpSync(source, dir, { recursive: true });
  run(['chmod', '-R', 'u+w', '.'], dir);
  const skills = [...loadCatalogFolder(dir).skills.values()];
  const lines = skills.flatMap(({ id }) => [proposal(`LESSON ${id}.`, id), check(`CHECK ${id}.`, id)]);
  const errors = () => lintFolder(dir).problems.filter(({ severity }) => severity === 'error').length;
  const before = errors();
  const { text, proposals } = buildCatalogPatch(dir, lines);
  run(TOOLS.git, dir, text);
  expect(errors()).toBe(before);
  expect(proposals.filter(({ file }) => !file)).toEqual([]);
  const catalog = loadCatalogFolder(dir);
  const usable = skills.filter(({ gates }) => Object.values(gates).flat().length === 0);
  expect(usable.length).toBeGreaterThan(1);
  for (const { id, folder } of usable) {
    const input = promptInput(catalog, { skills: [id] });
    const { prompt } = composePrompt(input);
    expect(prompt.system + prompt.user).toContain(`LESSON ${id}.`);
    const review = composeReviewerPrompt(input, { id: 'judge', type: 'echo' }, { output: '', findings: '' }).prompt;
    expect((folder === undefined ? prompt : review).user + prompt.system).toContain(`CHECK ${id}.`);
  }
  return buildCatalogPatch(dir, lines).text;
}

it('adds a lesson to every shipped skill', () => {
  expect(teachEverySkill(join(repository, 'config'))).toBe('');
});

it.skipIf(!samples).each(['oh-my-agent/skills', 'agentic-orchestration/config', 'wshobson-agents/plugins'])(
  'adds a lesson to every skill of %s',
  { tags: ['optional'] },
  (folder) => expect(teachEverySkill(sample(folder))).toBe(''),
);

import { join } from 'node:path';
import { expect, it } from 'vitest';
import { repository } from '../../../tests/support/paths.ts';
import { scratch } from '../../../tests/support/scratch.ts';
import { formatProblems, skillEntry, skillMd } from '../../../tests/support/skills.ts';
import { estimateTokens } from '../../prompt/tokens.ts';
import { lintFolder } from './lint.ts';

const lint = (files: Record<string, string | Uint8Array>) => lintFolder(scratch(files));

it('finds nothing in the shipped catalog', () => {
  expect(lintFolder(join(repository, 'config')).problems).toEqual([]);
});

it.each([
  ['name: b\ndescription: D', /^error: a\/SKILL.md:2: the name "b" does not match its folder/],
  ['description: D', /^error: .*the name is missing/],
  [`name: a\ndescription: ${'d'.repeat(1025)}`, /^error: a\/SKILL.md:3: the description has 1,025 characters/],
  [`name: a\ndescription: D\ncompatibility: ${'c'.repeat(501)}`, /^error: .*:4: the compatibility has 501/],
  ['name: a\ndescription: D\nmetadata: text', /^error: .*metadata must be a map/],
  ['name: a\ndescription: D\nlicence: MIT', /^warning: .*:4: .*Did you mean "license"/],
  ['name: a\ndescription: Good for: mail', /^warning: a\/SKILL.md:3:14: the frontmatter is not valid YAML/],
  ['name: a\ndescription: Closes #12 now', /^warning: a\/SKILL.md:3: .*drops part of it/],
])('checks frontmatter against the specification (%#)', (fields, problem) => {
  expect(formatProblems(lint({ 'a/SKILL.md': `---\n${fields}\n---\nText.` }))).toEqual([
    expect.stringMatching(problem),
  ]);
});

it.each(['Upper', 'a--b', 'a_b', 'a-', 'a'.repeat(65)])('refuses the name %s', (name) => {
  expect(formatProblems(lint({ [`${name}/SKILL.md`]: skillMd(name) }))).toEqual([
    expect.stringMatching(/^error: .*the name/),
  ]);
});

it('counts a description in characters, and passes one at the limit', () => {
  expect(lint({ 'a/SKILL.md': skillMd('a', 'Text.', '😀'.repeat(1024)) }).problems).toEqual([]);
});

it('reports each broken link at its line, and ignores examples, URLs and valid links', () => {
  const body = [
    '[ok](resources/my%20guide.md#top) [folder](resources/) [web](https://example.com/x.md) [up](../_shared/s.md)',
    '[typo](resources/chek.md) `src/main.ts` `resources/check.md`',
    '`resources/gone.md`',
    '[out](../../far.md)',
    '```\n[example](nothing.md)\n```',
  ].join('\n');
  const found = lint({
    'a/SKILL.md': skillMd('a', body),
    'a/resources/my guide.md': '[from the root](resources/check.md) [back](../SKILL.md)\n\n![image](lost.png)',
    'a/resources/check.md': 'Check.',
    '_shared/s.md': 'Each skill has `resources/protocol.md`.',
  });
  expect(formatProblems(found)).toEqual([
    expect.stringMatching(/^error: a\/SKILL.md:7: "resources\/chek.md" leads to no file.*Did you mean "check.md"/),
    expect.stringMatching(/^warning: a\/SKILL.md:8: "resources\/gone.md" looks like.*This is a guess/),
    expect.stringMatching(/^error: a\/SKILL.md:9: "..\/..\/far.md" is outside the catalog/),
    expect.stringMatching(/^warning: a\/resources\/my guide.md:3: "lost.png"/),
  ]);
});

it.each([
  'Name it well, e.g. `references/api.md`.',
  'For example, put schemas in `references/schema.md` or **`assets/logo.png`**.',
  'Examples: `references/finance.md`, `references/policies.md`',
  'Files such as `resources/forms.md` are read on demand.',
])('finds nothing in an example path: %s', (body) => {
  expect(lint({ 'a/SKILL.md': skillMd('a', body) }).problems).toEqual([]);
});

it('says that a path in backticks is a guess, also after a sentence with an example', () => {
  const found = lint({ 'a/SKILL.md': skillMd('a', 'Use a tool such as `jq`. Then read `references/api.md`.') });
  expect(formatProblems(found)).toEqual([expect.stringMatching(/^warning: .*"references\/api.md" .*This is a guess/)]);
});

it('warns of a body that is empty, long, or cut by its cap', () => {
  const found = lint({
    'a/SKILL.md': skillMd('a', '', 'Mail.'),
    'b/SKILL.md': skillMd('b', 'Line.\n'.repeat(501), 'News.'),
    'c.yaml': skillEntry('c', `content: {body: ${'x'.repeat(101)}}\ninject: {max_chars: 100}`),
  });
  expect(formatProblems(found)).toEqual([
    expect.stringContaining('"a" is empty'),
    expect.stringContaining('"b" is long: 501 lines'),
    expect.stringContaining('101 characters, and its inject.max_chars cuts it at 100'),
  ]);
});

it('warns of descriptions that differ only in wording', () => {
  const found = lint({
    'a/SKILL.md': skillMd('a', 'Text.', 'Reviews pull requests for bugs and missing tests.'),
    'b/SKILL.md': skillMd('b', 'Text.', 'Use when reviewing a pull request to find a bug or a missing test.'),
    'c/SKILL.md': skillMd('c', 'Text.', 'Reviews contracts for missing clauses.'),
  });
  expect(formatProblems(found)).toEqual([expect.stringMatching(/^warning: b\/SKILL.md: .*"b" and "a" are too alike/)]);
});

it('gives the cost of each part of a skill, and none for binary files', () => {
  const [body, resource, shared] = ['Do this. '.repeat(10).trim(), 'Detail. '.repeat(50), 'Common. '.repeat(90)];
  const files = {
    'a/SKILL.md': skillMd('a', body),
    'a/r.md': resource,
    'a/x.bin': Buffer.alloc(999),
    '_shared/s.md': shared,
  };
  expect(lint(files).costs).toEqual([
    {
      id: 'a',
      listing: estimateTokens('a: About a.'),
      body: estimateTokens(body),
      resources: estimateTokens(resource),
      shared: estimateTokens(shared),
    },
  ]);
});

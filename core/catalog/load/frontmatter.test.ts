import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { mutatedDocuments, propertyOptions, mutatedTexts } from '../../../tests/support/mutations.ts';
import { handWrittenConfigMap, readLayer } from '../../../tests/support/packs.ts';
import { readCatalogText } from '../catalog.ts';
import { parsePlainLines, parseFrontmatter, splitMarkdown } from './frontmatter.ts';

const slow = { timeout: 600_000 };
const fields = { name: 'a', description: 'Reviews: code', 'allowed-tools': ['Read', 'Bash(gh:*)'], metadata: { v: 1 } };
const skillFile = (value: unknown) => `---\n${stringify(value)}---\n\nBody.\n`;

it('gives a skill, or an error that names the file, for any SKILL.md', slow, () => {
  const texts = fc.oneof(
    mutatedDocuments(fields).map(skillFile),
    mutatedTexts(skillFile(fields), ['...\n', '\ufeff', '\0', '&a [*a]', 'name: ', 'description: ']),
    fc.string({ unit: 'binary' }).map((text) => `---\n${text}\n---\n`),
    fc.string({ unit: 'binary' }),
  );
  fc.assert(
    fc.property(texts, (text) => {
      const { skills, problems } = readLayer([handWrittenConfigMap({ 'SKILL.md': text })]);
      const errors = problems.filter(({ severity }) => severity === 'error');
      expect(errors.map(({ path }) => path)).toEqual(skills.size === 1 ? [] : ['ConfigMap mine/SKILL.md']);
    }),
    propertyOptions,
  );
});

it('round-trips any description and body that a YAML serializer wrote', slow, () => {
  const line = fc.oneof(
    fc.string(),
    fc.string({ unit: 'grapheme' }),
    fc.constantFrom('---', '...', '# a', 'a: b', '007'),
  );
  const text = fc.array(line, { maxLength: 3 }).map((lines) => lines.join('\n'));
  fc.assert(
    fc.property(text, text, (description, body) => {
      const catalog = readLayer([
        handWrittenConfigMap({ 'SKILL.md': `---\n${stringify({ name: 'a', description })}---\n#${body}` }),
      ]);
      const skill = catalog.skills.get('a')!;
      expect([skill.description, readCatalogText(catalog, skill.body)]).toEqual([
        description.trim(),
        `#${body}`.trimEnd(),
      ]);
    }),
    propertyOptions,
  );
});

it('uses the fast path only where YAML would give the same result', slow, () => {
  const piece = fc.constantFrom(
    'a',
    'Null',
    'e',
    ' ',
    ':',
    '#',
    '-',
    '"',
    '[',
    '&',
    '\t',
    '\u00a0',
    '\u2028',
    'é',
    '1',
  );
  const value = fc.array(piece, { maxLength: 5 }).map((pieces) => `a${pieces.join('')}`);
  fc.assert(
    fc.property(fc.constantFrom('name', 'null', 'x-y'), value, (key, typed) => {
      const plain = parsePlainLines(`${key}: ${typed}\n`);
      fc.pre(plain !== undefined);
      expect(Object.fromEntries(plain!)).toEqual(parse(`${key}: ${typed}\n`));
    }),
    propertyOptions,
  );
});

it('keeps a description that starts with a star as it was typed', () => {
  const { frontmatter } = splitMarkdown('---\ndescription: *Important* reviews\n---\n');
  expect(parseFrontmatter(frontmatter!, 'SKILL.md').fields.get('description')?.value).toBe('*Important* reviews');
});

import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { scratch } from '../../../tests/support/scratch.ts';
import { bodyIn, idsIn, formatProblems, skillMd } from '../../../tests/support/skills.ts';
import { loadCatalogFolder } from './folder.ts';
import { parseFrontmatter, parsePlainLines } from './frontmatter.ts';

const load = (content: string | Uint8Array) =>
  loadCatalogFolder(scratch({ 'mail/SKILL.md': content, 'other/SKILL.md': skillMd('other') }));

const withFields = (lines: string) => load(`---\n${lines}\n---\nSort it.\n`).skills.get('mail');

describe('a SKILL.md', () => {
  const plain = skillMd('mail', 'One.\nTwo.');

  it.each([
    ['a byte-order mark', `\uFEFF${plain}`],
    ['CRLF', plain.replaceAll('\n', '\r\n')],
    ['blank lines first', `\n\n${plain}`],
    ['spaces after its dashes', plain.replaceAll('---', '--- ')],
  ])('loads with %s', (_, text) => {
    const catalog = load(text);
    expect(catalog.skills.get('mail')?.description).toBe('About mail.');
    expect(bodyIn(catalog, 'mail')).toBe('One.\nTwo.');
    expect(catalog.problems).toEqual([]);
  });

  it.each([`\uFEFF${plain}`, plain])('reports UTF-16, and still loads the other skills (%#)', (text) => {
    const catalog = load(Buffer.from(text, 'utf16le'));
    expect(idsIn(catalog)).toEqual(['other']);
    expect(formatProblems(catalog)).toEqual([
      expect.stringMatching(/^error: mail\/SKILL.md: the skill "mail" .*UTF-16/),
    ]);
  });

  it.each([
    ['Sorts mail. Good for: full inboxes', 'Sorts mail. Good for: full inboxes'],
    ['Closes ticket #12 and tells the owner', 'Closes ticket #12 and tells the owner'],
    ['Counts the # of mails', 'Counts the # of mails'],
    ['>-\n  First line\n  second line', 'First line second line'],
    ['|\n  First # line\n  second: line', 'First # line\nsecond: line'],
    ['\n  Use when: mail\n  piles up', 'Use when: mail piles up'],
    ['Starts here: and\n  goes on', 'Starts here: and goes on'],
    ['"Quoted: yes" # a comment', 'Quoted: yes'],
    ['"Say "hi" to them"', 'Say "hi" to them'],
    ['[draft] Sorts mail', '[draft] Sorts mail'],
    ['[draft]', '[draft]'],
    ['**Always** sort mail', '**Always** sort mail'],
    ['!important mail only', '!important mail only'],
    ['&more mail', '&more mail'],
    ['#1 mail sorter', '#1 mail sorter'],
    ['`mutt` helper', '`mutt` helper'],
    ['Sorts mail\nand news.\nExample: an inbox', 'Sorts mail and news. Example: an inbox'],
    ['Sorts mail. See\nhttps://example.com/mail', 'Sorts mail. See https://example.com/mail'],
    ['Sorts mail at\n10:30 each day', 'Sorts mail at 10:30 each day'],
    ['1.10', '1.10'],
  ])('reads the description %j whole', (typed, description) => {
    expect(withFields(`name: mail\ndescription: ${typed}\nlicense: MIT`)?.description).toBe(description);
  });

  it('still reads the other fields where one is not valid YAML', () => {
    const skill = withFields('description: a: b\nallowed-tools:\n  - Read\n  - Grep\ndisable-model-invocation: true');
    expect(skill).toMatchObject({ description: 'a: b', allowedTools: ['Read', 'Grep'], modelInvocable: false });
  });

  it('loads beside an invalid field', () => {
    const skill = withFields('name: mail\ndescription: Sorts mail.\nargument-hint: [folder] [date]');
    expect(skill?.description).toBe('Sorts mail.');
  });

  it('warns about a comment in a description that is also invalid YAML', () => {
    const { warnings } = parseFrontmatter({ text: 'description: Use for: issue #12\n', line: 2 }, 'SKILL.md');
    expect(warnings.map(({ message }) => message)).toContainEqual(expect.stringContaining('YAML drops part of it'));
  });

  it.each(['Read Bash(gh issue:*)', 'Read, Bash(gh issue:*)', '[Read, "Bash(gh issue:*)"]'])(
    'reads allowed-tools: %s',
    (typed) => expect(withFields(`allowed-tools: ${typed}`)?.allowedTools).toEqual(['Read', 'Bash(gh issue:*)']),
  );

  it('has its name as its id, as typed', () => {
    expect(idsIn(load(skillMd('007')))).toEqual(['007', 'other']);
    expect(idsIn(load(skillMd('__proto__')))).toEqual(['__proto__', 'other']);
  });

  it("has its folder's name without frontmatter, and is reported for lacking a description", () => {
    const catalog = load('# Mail\n\n---\n\nSort it.\n');
    expect(bodyIn(catalog, 'mail')).toBe('# Mail\n\n---\n\nSort it.');
    expect(formatProblems(catalog)).toEqual([expect.stringMatching(/^warning: .*"mail" has no description/)]);
  });

  it('keeps template syntax, and the indentation of its first line', () => {
    const body = '    {{ name }} $1 $& ${HOME} {topic}\n---\nmore: text';
    expect(bodyIn(load(skillMd('mail', body)), 'mail')).toBe(body);
  });

  it('is rejected if it is empty, so that it replaces no skill of a lower layer', () => {
    expect(formatProblems(load('\n'))).toEqual([expect.stringContaining('"mail" is not loaded: the file is empty')]);
  });

  it('is rejected if its frontmatter never ends', () => {
    expect(formatProblems(load('---\nname: mail\nSort it.'))).toEqual([
      expect.stringMatching(/"mail" is not loaded: .*never ends/),
    ]);
  });
});

it('reads plain frontmatter just as the YAML parser does', () => {
  const pieces = ['a', 'Z', 'true', 'Null', 'no', '1', 'é', '\u00a0', '\u2028', '\t', ...' :#"\'-,[]{}&*!|>%@`\\?'];
  const value = fc.array(fc.constantFrom(...pieces), { maxLength: 4 }).map((parts) => parts.join(''));
  const line = fc.tuple(fc.constantFrom('name', 'description', 'null'), fc.constantFrom('a', 'True', ''), value);
  let plain = 0;
  fc.assert(
    fc.property(fc.array(line, { minLength: 1, maxLength: 2 }), (lines) => {
      const text = lines.map(([key, start, rest]) => `${key}: ${start}${rest}\n`).join('');
      const read = parsePlainLines(text);
      if (!read) return;
      plain += 1;
      expect(Object.fromEntries(read)).toEqual(parse(text));
    }),
    { numRuns: 5000 },
  );
  expect(plain).toBeGreaterThan(100);
});

import { chmodSync, lstatSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { sandboxWith } from '../../tests/support/runner.ts';
import { decodeFile, detectEncoding, encodeFile } from '../runner/encoding.ts';
import { createEditTool, createReadTool } from './files.ts';

const { signal } = new AbortController();
const refusal = (part: string) => ({ text: expect.stringContaining(part), isError: true });
const raw = (text: string) => Buffer.from(text, 'latin1');

/** The tools, on a workspace with the one file `f`. */
function toolsOn(content: string | Uint8Array = '') {
  const sandbox = sandboxWith({ 'workspace/f': content });
  const path = join(sandbox.roots.workspace, 'f');
  const edit = (input: object) => createEditTool(sandbox).call({ path: 'f', ...input }, signal);
  return {
    path,
    bytes: () => readFileSync(path),
    read: (input: object = { path: 'f' }) => createReadTool(sandbox, 24_000).call(input, signal),
    edit,
    create: (text: string) => edit({ action: 'create', content: text }),
    replace: (old: string, text: string, all?: boolean) => edit({ action: 'replace', old, new: text, all }),
  };
}

const encoders = {
  'UTF-8': (text: string) => Buffer.from(text),
  'UTF-8 with a mark': (text: string) => Buffer.from(`\ufeff${text}`),
  'UTF-16LE': (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le'),
  'UTF-16BE': (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
  'Windows-1252': (text: string) => raw(text.replaceAll('€', '\x80')),
};

it.each([
  ['CRLF', 'a\r\nb\r\n', 'a\nnew\nb\n', 'a\r\nnew\r\nb\r\n'],
  ['CRLF, where the model writes some', 'a\r\nb\r\n', 'x\r\ny\n', 'x\r\ny\r\n'],
  ['CR', 'a\rb\r', 'a\nc\n', 'a\rc\r'],
  ['mixed ends', 'a\r\nb\nc\r\nd\ne\n', 'a\nnew\nb\nC\nd\ne\n', 'a\r\nnew\r\nb\nC\r\nd\ne\n'],
  ['a last line without an end', 'a\r\nb', 'A\nb\n', 'A\r\nb'],
  ['a last line with one', 'a\nb\n', 'A\nb', 'A\nb\n'],
  ['nothing of a last line that is new', 'a\nb\n', 'a\nc', 'a\nc'],
  ['nothing where the last line end is the only change', 'a\nb', 'a\nb\n', 'a\nb\n'],
  ['CRLF that is asked for', 'a\n', 'a\r\n', 'a\r\n'],
])('keeps, in create over a file, %s', async (_, before, content, after) => {
  const { create, bytes } = toolsOn(before);
  const { text } = await create(content);
  expect(bytes().toString()).toBe(after);
  expect(text.includes('It keeps')).toBe(after !== content);
});

it.each([
  ['a\r\nb\nc\r\n', 'a\nb\nc', 'a\nB\nc', 'a\r\nB\nc\r\n'],
  ['a\r\nb\r\n', 'a\r\nb', 'x\ny', 'x\r\ny\r\n'],
  ['a\r\nb\r\n', 'b', 'b\nc', 'a\r\nb\r\nc\r\n'],
  ['a\rb\r', 'a\nb', 'x\ny', 'x\ry\r'],
  ['a\r\nb\r\n', '\r\n', '\n', 'a\nb\n'],
  ['a\r\nb\r\n', '\r', '', 'a\nb\n'],
])(
  'keeps the line ends of %j in replacing %j with %j, unless they are the change',
  async (before, old, text, after) => {
    const { replace, bytes } = toolsOn(before);
    await replace(old, text, true);
    expect(bytes().toString()).toBe(after);
  },
);

it.each(Object.entries(encoders))('reads, searches and edits a file in %s', async (name, bytesOf) => {
  const { read, replace, create, bytes } = toolsOn(bytesOf('café 5 €\r\nend\r\n'));
  const { text } = await read();
  expect(text).toMatch(name.startsWith('UTF-8') ? /^café 5 €\r\nend\r\n$/ : /^\[About this file.*\]\ncafé 5 €\r\n/);
  expect(await read({ search: '^café' })).toEqual({ text: 'f:1: café 5 €\n' });
  await replace('café', 'thé');
  expect(bytes()).toEqual(bytesOf('thé 5 €\r\nend\r\n'));
  await create('über\n');
  expect(bytes()).toEqual(bytesOf('über\r\n'));
});

it.each([
  ['a letter that Latin-1 lacks', raw('caf\xe9\n'), { action: 'replace', old: 'caf', new: '日' }, 'has no "日"'],
  [
    'the sign for a byte that it could not show',
    raw('\xc3\xa9 \xff\n'),
    { action: 'create', content: 'é \ufffd!\n' },
    'would lose',
  ],
  ['half a character', raw('a'), { action: 'create', content: '\ud83d' }, 'surrogate'],
  ['into a binary file', raw('a\0'), { action: 'replace', old: 'a', new: 'b' }, 'is binary'],
])('refuses to write %s, and changes nothing', async (_, before, input, part) => {
  const { edit, bytes } = toolsOn(before);
  expect(await edit(input)).toEqual(refusal(part));
  expect(bytes()).toEqual(before);
});

it('says that a UTF-8 file has stray bytes, and keeps them in a replacement', async () => {
  const { read, replace, bytes } = toolsOn(raw('\xc3\xa9 \xff\n'));
  expect((await read()).text).toMatch(/^\[.*bytes are no text.*\]\né \ufffd\n$/);
  await replace('é', '日');
  expect(bytes()).toEqual(Buffer.concat([Buffer.from('日 '), raw('\xff\n')]));
});

it('writes through a link, and keeps the link and the mode', async () => {
  const { edit, read, path, bytes } = toolsOn('a\r\n');
  chmodSync(path, 0o750);
  symlinkSync('f', `${path}-link`);
  await edit({ action: 'create', path: 'f-link', content: 'b\n' });
  expect([bytes().toString(), statSync(path).mode & 0o777]).toEqual(['b\r\n', 0o750]);
  expect(lstatSync(`${path}-link`).isSymbolicLink()).toBe(true);
  expect(await read({ glob: 'f*' })).toEqual({ text: 'f\nf-link -> f\n' });
});

it.runIf(process.platform === 'linux')('names the files that it cannot open, and searches the others', async () => {
  const { read, path } = toolsOn('needle\n');
  writeFileSync(raw(`${path}\xe9`), 'needle\n');
  writeFileSync(`${path}\nx`, 'needle\n');
  expect((await read({})).text).toMatch(/^f\n"f\\nx"\nf\ufffd \[Its name is not UTF-8/);
  expect((await read({ search: 'needle' })).text).toMatch(
    /^f:1: needle\n(.*\n)*\[f\ufffd can't be read: its name is not UTF-8.\]\n$/,
  );
});

it('restores any bytes that it decodes', () => {
  const piece = fc.oneof(fc.uint8Array({ min: 1, maxLength: 3 }), fc.string({ unit: 'binary', maxLength: 3 }));
  const mark = fc.constantFrom('', '\xef\xbb\xbf', '\xff\xfe', '\xfe\xff');
  const property = fc.property(mark, fc.array(piece), (first, pieces) => {
    const bytes = Buffer.concat([raw(first), ...pieces.map((each) => Buffer.from(each))]);
    const encoding = detectEncoding(bytes);
    fc.pre(encoding !== undefined);
    expect(encodeFile(decodeFile(bytes, encoding), encoding)).toEqual(bytes);
  });
  fc.assert(property, { numRuns: 3000 });
});

it('writes any text to a new file, and reads it back, unchanged', async () => {
  const { edit, create, read, bytes } = toolsOn();
  const unit = fc.oneof(
    fc.constantFrom('\n', '\r\n', '\r', '$&', '\\n', '1.10'),
    fc.string({ unit: 'binary', maxLength: 2 }),
  );
  const property = fc.asyncProperty(fc.string({ unit }), async (rest) => {
    const text = `x${rest.replaceAll('\0', '')}`;
    await edit({ action: 'delete' });
    await create(text);
    expect([bytes().toString(), await read()]).toEqual([text, { text }]);
  });
  await fc.assert(property, { numRuns: 200 });
});

it('changes only the line that is edited, in a file of any form', async () => {
  const { path, read, create, replace, bytes } = toolsOn();
  const line = fc.tuple(fc.constantFrom('', 'a', ' é ', '5 € ', '\t1e400'), fc.constantFrom('\n', '\r\n'));
  const lines = fc.array(line).map((all) => all.flat().join(''));
  const form = fc.record({
    head: lines,
    tail: lines,
    last: fc.constantFrom('', 'last'),
    end: fc.constantFrom('\n', '\r\n'),
  });
  const property = fc.asyncProperty(
    form,
    fc.constantFrom(...Object.values(encoders)),
    async ({ head, tail, last, end }, bytesOf) => {
      const fileWith = (word: string) => bytesOf(`${head}${word} é ${end}${tail}${last}`);
      writeFileSync(path, fileWith('OLD'));
      const shown = (await read()).text.replace(/^\[About this file.*\n/, '');
      await create(shown.replaceAll('\r\n', '\n').replace('OLD', 'NEW'));
      expect(bytes()).toEqual(fileWith('NEW'));
      await replace('NEW é \n', 'ü $& é \n');
      expect(bytes()).toEqual(fileWith('ü $&'));
    },
  );
  await fc.assert(property, { numRuns: 300 });
});

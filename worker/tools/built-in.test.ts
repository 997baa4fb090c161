import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { fakeAttempt } from '../../tests/support/attempt.ts';
import { sandboxWith } from '../../tests/support/runner.ts';
import { createEditTool, createReadTool } from './files.ts';
import { LongResults } from './long-results.ts';
import { PageReader, type TextPosition } from './page.ts';
import { createShellTool } from './shell.ts';
import type { Tool } from './tool.ts';

const { signal } = new AbortController();
const refusal = (part: string) => ({ text: expect.stringContaining(part), isError: true });
const findNextCall = (text: string) => /To read on, call \w+ with (\{.*\})\.\]/.exec(text)?.[1];

function toolsOn(files: Parameters<typeof sandboxWith>[0] = {}, { chars = 24_000, secrets = [] as string[] } = {}) {
  const sandbox = sandboxWith(files, secrets);
  const results = new LongResults(chars, 1);
  const caller = (tool: () => Tool) => (input: object) => tool().call(input, signal);
  return {
    read: caller(() => createReadTool(sandbox, chars)),
    edit: caller(() => createEditTool(sandbox)),
    shell: caller(() => createShellTool(sandbox, results, [], fakeAttempt())),
    readResult: caller(() => results.tools()[0]!),
    results,
    at: (path: string) => join(sandbox.root, path),
  };
}

describe('read', () => {
  const files = {
    'workspace/a.txt': 'one\ntwo\nthree\n',
    'workspace/src/b.ts': 'const Two = 2;\r\n',
    'workspace/src/c.bin': Buffer.from('two\0'),
    'workspace/node_modules/d.ts': 'two',
    'workspace/empty': '',
    'skills/review/notes.md': 'NOTES',
  };

  it.each([
    [{ path: 'a.txt', search: null, glob: '' }, 'one\ntwo\nthree\n'],
    [{ path: 'a.txt', line: '3' }, 'three\n'],
    [{ path: 'a.txt', lines: 3 }, 'one\ntwo\nthree\n'],
    [{ path: 'empty' }, 'empty is empty.'],
    [{}, 'a.txt\nempty\nnode_modules/\nsrc/\n'],
    [{ glob: '*.ts' }, 'src/b.ts\n'],
    [{ path: 'node_modules', glob: '*.ts' }, 'node_modules/d.ts\n'],
    [{ search: '(?i)two' }, 'a.txt:2: two\nsrc/b.ts:1: const Two = 2;\n[src/c.bin matches, and is binary.]\n'],
    [{ search: ';$', glob: 'src/*' }, 'src/b.ts:1: const Two = 2;\n'],
    [{ search: 'four' }, 'Nothing matches.'],
    [{ path: '$SKILLWAVE_SKILLS', search: 'NOTES' }, '$SKILLWAVE_SKILLS/review/notes.md:1: NOTES\n'],
  ])('answers %j', async (input, text) => {
    expect(await toolsOn(files).read(input)).toEqual({ text });
  });

  it.each([
    [{ path: 'a.text' }, 'There is no a.text. Did you mean "a.txt"?'],
    [{ path: 'src/c.bin' }, 'is binary'],
    [{ path: 'a.txt', line: 9 }, 'it has 3 lines'],
    [{ search: '(' }, 'Invalid regular expression'],
    [{ file: 'a.txt' }, 'The fields of read are: path,'],
  ])('says what is wrong with %j', async (input, part) => {
    expect(await toolsOn(files).read(input)).toEqual(refusal(part));
  });

  it('returns a long file in pages that link to each other', async () => {
    const content = `short\n${'é😀'.repeat(100)}\nlast`;
    const { read } = toolsOn({ 'workspace/long': content }, { chars: 101 });
    const pages: string[] = [];
    for (let next: string | undefined = '{"path":"long"}'; next; next = findNextCall(pages.at(-1)!)) {
      pages.push((await read(JSON.parse(next))).text);
    }
    expect(pages).toHaveLength(5);
    const joined = pages.map((page) => page.replace(/\n\[Cut before.*/, '\n').replace(/\n\[Cut in.*/, ''));
    expect(joined.join('')).toBe(content);
  });

  it('reports the column of a match that a truncated line hides', async () => {
    const { text } = await toolsOn({ 'workspace/min.js': `${'x'.repeat(90_000)}needle` }).read({ search: 'needle' });
    expect(text).toMatch(/^min\.js:1:90001: x{400,500} \[line cut\]\n$/);
  });

  it('survives a pattern that never ends, and a named pipe', async () => {
    const { read, at } = toolsOn({ 'workspace/a': `${'a'.repeat(60)}!` });
    execFileSync('mkfifo', [at('workspace/pipe')]);
    expect(await read({ search: '^(a+)+$' })).toEqual(refusal('takes too long'));
    expect(await read({ path: 'pipe' })).toEqual(refusal('neither a file nor a folder'));
  });

  it('masks a secret in an error, as edit does', async () => {
    const { read, edit } = toolsOn({ 'workspace/sk-0123456789/a': 'a' }, { secrets: ['sk-0123456789'] });
    expect(await read({ path: 'sk-012345678' })).toEqual(refusal('Did you mean "[masked]"?'));
    expect(await edit({ action: 'delete', path: 'sk-012345678' })).toEqual(refusal('Did you mean "[masked]"?'));
  });

  it('masks a secret that a page boundary would split', async () => {
    const { read } = toolsOn(
      { 'workspace/a': `${'x'.repeat(90)}sk-0123456789abcdef` },
      { chars: 100, secrets: ['sk-0123456789abcdef'] },
    );
    expect(await read({ path: 'a' })).toEqual({ text: `${'x'.repeat(90)}[masked]` });
  });
});

it('pages any text, in any pieces, without losing or repeating a character', () => {
  const text = fc.string({ unit: fc.constantFrom('a', '\n', '😀'), maxLength: 40 });
  const property = fc.property(fc.array(text), fc.integer({ min: 2, max: 20 }), (pieces, chars) => {
    let joined = '';
    for (let from: TextPosition | undefined = { line: 1, column: 1 }; from;) {
      const page: PageReader = new PageReader(from, { chars });
      for (const piece of pieces) page.add(piece);
      expect(page.text.length).toBeLessThanOrEqual(chars);
      [joined, from] = [joined + page.text, page.next];
    }
    expect(joined).toBe(pieces.join(''));
  });
  fc.assert(property, { numRuns: 500 });
});

describe('edit', () => {
  it('creates, replaces and deletes, and keeps a mode', async () => {
    const { edit, at } = toolsOn();
    const path = 'new/run.sh';
    expect((await edit({ action: 'create', path, content: 'a\nb\n' })).text).toBe('Created new/run.sh (4 B).');
    chmodSync(at('workspace/new/run.sh'), 0o755);
    expect((await edit({ action: 'replace', path, old: 'b', new: '$& é' })).text).toContain('from line 2');
    expect(readFileSync(at('workspace/new/run.sh'), 'utf8')).toBe('a\n$& é\n');
    expect(statSync(at('workspace/new/run.sh')).mode & 0o777).toBe(0o755);
    expect(await edit({ action: 'delete', path: 'new' })).toEqual(refusal('a folder with files'));
    await edit({ action: 'delete', path });
    expect(existsSync(at('workspace/new/run.sh'))).toBe(false);
  });

  it('changes nothing unless the old text is there once, or all are meant', async () => {
    const { edit, at } = toolsOn({ 'workspace/a': 'x = 1; x = 1;' });
    const replace = (old: string, all?: boolean) => edit({ action: 'replace', path: 'a', old, new: 'y', all });
    expect(await replace('x = 1')).toEqual(refusal('2 times'));
    expect(await replace('x=1')).toEqual(refusal('other white space'));
    expect(await replace('')).toEqual(refusal('not empty'));
    await replace('x = 1', true);
    expect(readFileSync(at('workspace/a'), 'utf8')).toBe('y; y;');
  });

  it("keeps a file's line endings and its bytes that are not UTF-8", async () => {
    const { edit, at } = toolsOn({ 'workspace/a': Buffer.from('caf\xe9\r\none\r\ntwo\r\n', 'latin1') });
    await edit({ action: 'replace', path: 'a', old: 'one\ntwo', new: '1\n2' });
    expect(readFileSync(at('workspace/a'), 'latin1')).toBe('caf\xe9\r\n1\r\n2\r\n');
  });
});

it('confines the file tools to the workspace, and keeps the skills read-only', async () => {
  const { read, edit, at } = toolsOn({
    'outside/private': 'PRIVATE',
    'workspace-2/a': 'PRIVATE',
    'skills/s/a': 'SKILL',
  });
  symlinkSync(at('outside'), at('workspace/folder'));
  symlinkSync(at('outside/new'), at('workspace/dangling'));
  symlinkSync('../skills/s/a', at('workspace/skill'));
  const paths = ['../outside/private', at('outside/private'), '../workspace-2/a', 'folder/private', 'dangling'];
  for (const path of [...paths, 'none/../../outside/private', 'none/../folder/private', 'folder/../outside/private']) {
    expect(await read({ path })).toEqual(refusal('outside the workspace'));
    expect(await edit({ action: 'create', path, content: 'x' })).toEqual(refusal('outside the workspace'));
  }
  expect(await read({ search: 'PRIVATE' })).toEqual({ text: 'Nothing matches.' });
  expect(await read({ path: 'skill' })).toEqual({ text: 'SKILL' });
  expect(await edit({ action: 'create', path: 'skill', content: 'x' })).toEqual(refusal('read-only'));
  expect(await edit({ action: 'delete', path: 'folder/private' })).toEqual(refusal('outside the workspace'));
  expect((await edit({ action: 'delete', path: 'folder' })).text).toBe('Deleted folder.');
  expect([readFileSync(at('outside/private'), 'utf8'), existsSync(at('outside/new'))]).toEqual(['PRIVATE', false]);
});

describe('shell', () => {
  it('runs in the workspace, and reports how a command failed', async () => {
    const { shell } = toolsOn({ 'workspace/a': 'A' });
    expect(await shell({ command: 'cat a' })).toEqual({ text: 'A' });
    expect(await shell({ command: 'printf no >&2; exit 2' })).toEqual(
      refusal('no\n[The command exited with status 2.]'),
    );
    expect(await shell({ command: 'sleep 600', timeout: 1 })).toEqual(refusal('stopped after 1 s'));
  });

  it('shows both ends of a long output, and offers the rest without running it again', async () => {
    const { shell, readResult, results } = toolsOn({}, { chars: 300 });
    expect(results.tools()).toEqual([]);
    const { text } = await shell({ command: 'seq 1000' });
    expect(text).toMatch(/^1\n2\n.*\[Cut: 3,593 characters left out here\. .*\n1000\n$/s);
    let whole = text.slice(0, 100);
    for (let next = findNextCall(text); next;) {
      const page = (await readResult(JSON.parse(next))).text;
      whole += page.replace(/\n\[To read on.*/, '');
      next = findNextCall(page);
    }
    expect(whole).toBe(Array.from({ length: 1000 }, (_, at) => `${at + 1}\n`).join(''));
  });

  it('masks a secret that is printed in two writes', async () => {
    const { shell } = toolsOn({}, { secrets: ['sk-0123456789'] });
    expect(await shell({ command: 'printf sk-01234; sleep 0.1; printf 56789' })).toEqual({ text: '[masked]' });
  });
});

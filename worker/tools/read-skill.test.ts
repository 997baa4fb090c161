import { join } from 'node:path';
import { expect, it } from 'vitest';
import { loadCatalogFolder } from '../../core/catalog/load/folder.ts';
import { skillMd, twoLayerLibrary } from '../../tests/support/prompt.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { createReadSkillTool } from './read-skill.ts';

function openReader(more: Record<string, string | Uint8Array> = {}, offered = ['team-web'], contextWindow?: number) {
  const files = Object.entries({ ...twoLayerLibrary, ...more }).map(([path, text]) => [`agent_skills/${path}`, text]);
  const root = scratch({ ...Object.fromEntries(files), 'outside.txt': 'private' });
  const catalog = loadCatalogFolder(root);
  const used: string[] = [];
  const readable = offered.map((id) => catalog.skills.get(id)!);
  const env = { HOST: 'db', KEY: 'secret' };
  const tool = createReadSkillTool(catalog, readable, env, ({ id }) => used.push(id), contextWindow);
  const call = (input: unknown) => tool.call(input, new AbortController().signal);
  return { root, used, call, read: (path: string) => call({ id: 'team-web', path }) };
}

it.each([undefined, null, '', 'SKILL.md', './SKILL.md'])(
  'gives the body and the files for the path %j',
  async (path) => {
    const { call, used } = openReader();
    const { text, isError } = await call({ id: 'team-web', path });
    expect(text).toMatch(/^<team-web body>\n\n---\n/);
    expect(text).toContain('\nstack/: snippets.md\n');
    expect(text).toContain('\n../_shared/core/: common-checklist.md, context-loading.md, lessons-learned.md');
    expect([isError, used]).toEqual([undefined, ['team-web']]);
  },
);

it("gives an entry's body with only its declared variables filled", async () => {
  const entry = 'id: db\ndescription: D\nrequired_env: [HOST]\ncontent:\n  body: Use ${HOST} ${KEY}';
  expect(await openReader({ 'db.yaml': entry }, ['db']).call({ id: 'db' })).toEqual({ text: 'Use db ${KEY}' });
});

it("gives an entry's content.file as its body, within inject.max_chars", async () => {
  const entry = 'id: db\ncontent: {file: db/text.md}\ninject: {max_chars: 100}';
  const { call } = openReader({ 'db.yaml': entry, 'db/text.md': 'x'.repeat(200) }, ['db']);
  expect((await call({ id: 'db', path: 'text.md' })).text).toMatch(/^x{99}…/);
});

it.each([
  ['resources/checklist.md', 'team-web/resources/checklist.md'],
  ['./resources/checklist.md#security', 'team-web/resources/checklist.md'],
  ['`resources\\checklist.md`', 'team-web/resources/checklist.md'],
  ['{baseDir}/resources/checklist.md', 'team-web/resources/checklist.md'],
  ['checklist.md', 'team-web/resources/checklist.md'],
  ['team-web/resources/checklist.md', 'team-web/resources/checklist.md'],
  ['../_shared/core/lessons-learned.md', '_shared/core/lessons-learned.md'],
  ['_shared/core/lessons-learned.md', '_shared/core/lessons-learned.md'],
  ['../../_shared/core/lessons-learned.md', '_shared/core/lessons-learned.md'],
  ['../conditional/quality-score.md', '_shared/conditional/quality-score.md'],
  ['variants/vue/snippets.md', 'team-web/variants/vue/snippets.md'],
  ['only-here.md', 'team-web/variants/vue/only-here.md'],
  ['c#.md', 'sharp'],
  ['my%20notes.md', 'spaced'],
])('reads the link %s', async (path, marker) => {
  const { read } = openReader({ 'team-web/c#.md': '<sharp>', 'team-web/my notes.md': '<spaced>' });
  expect(await read(path)).toEqual({ text: `<${marker}>` });
});

it('asks which is meant where a name is in several folders', async () => {
  expect(await openReader().read('snippets.md')).toEqual({
    text: '"snippets.md" could mean several things. Ask for one of: stack/snippets.md, variants/vue/snippets.md',
    isError: true,
  });
});

it.each(['variants', 'variants/vue/'])('lists the folder %s', async (path) => {
  expect(await openReader().read(path)).toEqual({
    text: 'variants/vue/only-here.md (36 B)\nvariants/vue/snippets.md (35 B)',
  });
});

it('gives a long file in pages, each saying how to read the next', async () => {
  const whole = Array.from({ length: 6000 }, (_, at) => `line ${at}\n`).join('');
  const { call } = openReader({ 'team-web/long.md': whole });
  const pages: string[] = [];
  for (let next: string | undefined = '{"id":"team-web","path":"long.md"}'; next;) {
    const [page, footer] = (await call(JSON.parse(next))).text.split('\n[Page ');
    pages.push(page!);
    next = /\{.*\}/.exec(footer!)?.[0];
  }
  expect(pages).toHaveLength(3);
  expect(pages.join('')).toBe(whole);
  expect(await call({ id: 'team-web', path: 'long.md', page: '4' })).toEqual({
    text: 'There is no page 4: this has 3 pages.',
    isError: true,
  });
});

it('makes pages smaller for a small context window', async () => {
  const { text } = await openReader({ 'team-web/long.md': '技'.repeat(1000) }, ['team-web'], 1000).read('long.md');
  expect(text).toMatch(/^技{250}\n\[Page 1 of 4\./);
});

it.each([
  [[0x89, 0x50, 0xff], '3 B'],
  [Array<number>(2048).fill(0), '2 KiB'],
])('describes a binary file instead of showing it', async (bytes, size) => {
  const { text, isError } = await openReader({ 'team-web/logo.png': new Uint8Array(bytes) }).read('logo.png');
  expect(text).toMatch(new RegExp(`^logo.png is a binary file.*: ${size} .*SHA-256 [0-9a-f]{64}\\.$`));
  expect(isError).toBeUndefined();
});

it('reads nothing outside the catalog or of a skill that is not offered, and says what it can read', async () => {
  const { read, root, used } = openReader();
  const paths = ['../../outside.txt', join(root, 'outside.txt'), '..%2F..%2Foutside.txt', '../team-dev-tools/SKILL.md'];
  for (const path of [...paths, '../team-dev-tools/resources/ship.md', 'ship.md', '../team-dev-tools', 'constructor']) {
    const { text, isError } = await read(path);
    expect(isError, path).toBe(true);
    expect(text).toContain('\nstack/: snippets.md\n');
  }
  expect(used).toEqual([]);
  expect((await read('..')).text).not.toContain('team-dev-tools');
});

it('follows a link to another skill only where that one is offered', async () => {
  const linking = { 'team-web/SKILL.md': skillMd('team-web', 'See [tools](../team-dev-tools/SKILL.md).') };
  expect(await openReader(linking).read('../team-dev-tools/SKILL.md')).toMatchObject({ isError: true });

  const both = openReader({}, ['team-web', 'team-dev-tools']);
  expect((await both.read('../team-dev-tools/SKILL.md')).text).toMatch(/^<team-dev-tools body>/);
  expect((await both.read('../team-dev-tools/examples/a.md')).text).toBe('<team-dev-tools/examples/a.md>');
  expect(both.used).toEqual(['team-dev-tools', 'team-dev-tools']);
});

it('suggests the skill or the file that was meant', async () => {
  const { call, read } = openReader();
  expect(await call({ id: 'team_web' })).toEqual({
    text: 'The skill "team_web" is not offered for reading. Did you mean "team-web"? You can read these skills: team-web.',
    isError: true,
  });
  expect(await call({ id: 'team-dev-tools' })).toMatchObject({ isError: true });
  expect((await read('resources/checklists.md')).text).toContain('Did you mean "resources/checklist.md"?');
});

it.each([null, 'team-web', {}, { id: 7 }, { id: 'team-web', page: 0 }, { id: 'team-web', file: 'a.md' }])(
  'answers the input %j with how to call it',
  async (input) => {
    expect(await openReader().call(input)).toEqual({
      text: expect.stringContaining('Call it as {"id"'),
      isError: true,
    });
  },
);

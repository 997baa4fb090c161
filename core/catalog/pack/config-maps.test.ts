import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { deflateRawSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { noise, writeBigLibrary } from '../../../tests/support/big-library.ts';
import { repository } from '../../../tests/support/paths.ts';
import { scratch } from '../../../tests/support/scratch.ts';
import { bodyIn, fileIn, idsIn, formatProblems, skillEntry, skillMd } from '../../../tests/support/skills.ts';
import { sha256Hex } from '../../digest.ts';
import { KiB, MiB } from '../../limits.ts';
import { loadCatalogFolder } from '../load/folder.ts';
import {
  buildPartConfigMap,
  decodePart,
  listPartConfigMaps,
  packCatalog,
  readConfigMaps,
  type ConfigMap,
} from './config-maps.ts';
import { computePartName } from './format.ts';
import { takeCatalogSnapshot } from './write.ts';

const pack = (files: Record<string, string>) =>
  packCatalog(loadCatalogFolder(scratch(files)), { name: 'default', namespace: 'ns' });

const written = (name: string, data: Record<string, string>, annotations = {}): ConfigMap => ({
  metadata: { name, namespace: 'ns', labels: { 'skillwave.dev/catalog': 'default' }, annotations },
  data,
});

const read = (...all: ConfigMap[]) =>
  readConfigMaps(
    all.filter(({ metadata }) => metadata.labels?.['skillwave.dev/catalog']),
    new Map(all.map((configMap) => [configMap.metadata.name, configMap])),
  );

describe('a pack', () => {
  const files = { 'a/SKILL.md': skillMd('a'), 'a/r.md': 'R', 'bad/SKILL.md': '---\nname: bad' };

  it('is immutable parts, then one labelled index that lists them', () => {
    const configMaps = pack(files);
    const [parts, index] = [configMaps.slice(0, -1), configMaps.at(-1)!];
    const labels = { 'skillwave.dev/catalog': 'default' };
    expect([index.metadata, index.immutable]).toEqual([
      { name: 'skillwave-catalog-default', namespace: 'ns', labels },
      undefined,
    ]);
    expect(listPartConfigMaps(index)).toEqual(parts.map(({ metadata }) => metadata.name));
    for (const part of parts) {
      expect([part.immutable, part.metadata.labels]).toEqual([true, { 'skillwave.dev/part': 'catalog' }]);
      expect(part.metadata.name).toBe(`skillwave-part-${computePartName(decodePart(part)!)}`);
    }
  });

  it('is the same wherever the folder is located, and keeps the load errors', () => {
    expect(JSON.stringify(pack(files))).toBe(JSON.stringify(pack(files)));
    expect(formatProblems(read(...pack(files)))).toEqual([
      expect.stringContaining('ConfigMap ns/skillwave-catalog-default/bad/SKILL.md: the skill "bad" is not loaded'),
    ]);
  });

  it('fits 30 MiB in ConfigMaps that kubectl can apply, and gives the same snapshot as its folder', () => {
    const catalog = loadCatalogFolder(writeBigLibrary(scratch()).folder);
    const configMaps = packCatalog(catalog, { name: 'big' });
    expect(Math.max(...configMaps.map((configMap) => JSON.stringify(configMap).length))).toBeLessThan(250 * KiB);
    const pushed = read(...configMaps);
    expect(sha256Hex(pushed.read(fileIn(pushed, 'big-00', 'big-00/assets/data.bin')))).toBe(
      sha256Hex(noise('big-00', 3 * MiB)),
    );
    expect(takeCatalogSnapshot(pushed, 'all').pin).toEqual(takeCatalogSnapshot(catalog, 'all').pin);
  });

  it('preserves every field of an entry', () => {
    const more = `capabilities: C\ngood_for: G\nplanner_hint: H\nmatch_keywords: [k]\nrequired_env: [E]
content: {summary: S, file: a/a.md}\ninject: {target: both, max_chars: 200}`;
    const agent = 'id: p\ntype: ollama\nselfcontained: true\ntemperature: 0.5';
    const catalog = loadCatalogFolder(
      scratch({ 'a.yaml': skillEntry('a', more), 'a/a.md': 'A', '_shared/s': 'S', 'agent_providers/p.yaml': agent }),
    );
    const pushed = read(...packCatalog(catalog, { name: 'x' }));
    expect(pushed.skills.get('a')).toEqual({ ...catalog.skills.get('a'), library: expect.any(String) });
    expect(pushed.agents).toEqual(catalog.agents);
  });

  it.each(['', 'Upper', 'a_b', '-a', 'a'.repeat(64)])('refuses the name %j', (name) => {
    expect(() => packCatalog(loadCatalogFolder(scratch()), { name })).toThrow('--name');
  });
});

describe('a ConfigMap written by hand', () => {
  it('holds entries, lists, skills and content files', () => {
    const catalog = read(
      written('mine', {
        'a.yaml': skillEntry('a', 'content: {file: text.md}'),
        'text.md': skillMd('not-a-skill', 'Text.'),
        'agents.yaml': 'agent_providers: [{id: p, type: echo}]',
        'single.yaml': 'id: q\nmodel: m',
        'b.md': skillMd('named'),
        'c.md': '---\r\ndescription: C\r\n---\r\nText.',
        'stray.txt': 'Stray.',
      }),
    );
    expect([idsIn(catalog), [...catalog.agents.keys()]]).toEqual([
      ['a', 'c', 'named'],
      ['p', 'q'],
    ]);
    expect(bodyIn(catalog, 'a')).toBe('Text.');
    expect(formatProblems(catalog)).toEqual([
      expect.stringMatching(/^warning: ConfigMap ns\/mine\/stray.txt: is ignored/),
    ]);
  });

  it("made from a skill's folder gives that skill its other keys", () => {
    const catalog = read(
      written('mine', { 'SKILL.md': skillMd('a'), 'checklist.md': 'Check.', 'pod.yaml': 'kind: Pod' }),
    );
    expect([catalog.skills.get('a')?.files, catalog.problems]).toEqual([['SKILL.md', 'checklist.md', 'pod.yaml'], []]);
  });

  it('can hold the shipped catalog', () => {
    const config = join(repository, 'config');
    const data = ['agent_skills', 'agent_providers'].flatMap((section) =>
      readdirSync(join(config, section)).map((name) => [name, readFileSync(join(config, section, name), 'utf8')]),
    );
    const [flat, folder] = [read(written('shipped', Object.fromEntries(data))), loadCatalogFolder(config)];
    expect([idsIn(flat), flat.agents, flat.problems]).toEqual([idsIn(folder), folder.agents, []]);
  });
});

describe('the ConfigMaps of one catalog', () => {
  const version = (body: string, ...ids: string[]) =>
    Object.fromEntries(ids.map((id) => [`${id}.md`, skillMd(id, body)]));

  it('are layered in the order shipped, packed, hand-written', () => {
    const catalog = read(
      written('b', version('second by hand', 'z')),
      written('a', version('first by hand', 'y', 'z')),
      ...pack({ 'x/SKILL.md': skillMd('x', 'packed'), 'y/SKILL.md': skillMd('y', 'packed') }),
      written('zz', version('shipped', 'w', 'x'), { 'skillwave.dev/shipped': 'true' }),
    );
    expect(['w', 'x', 'y', 'z'].map((id) => bodyIn(catalog, id))).toEqual([
      'shipped',
      'packed',
      'first by hand',
      'second by hand',
    ]);
  });

  const good = () => pack({ 'a/SKILL.md': skillMd('a') });
  const listing = (text: string) => written('skillwave-catalog-default', { 'skillwave-index.json': text });
  const rooted = (bytes: number, stored: Uint8Array) => {
    const root = Buffer.concat([Buffer.from(`${JSON.stringify({ format: 1, bytes, parts: [] })}\n`), stored]);
    const index = listing(JSON.stringify({ format: 1, digest: sha256Hex(root), parts: [computePartName(root)] }));
    return [buildPartConfigMap(computePartName(root), root, 'catalog'), index];
  };

  it.each<[string, () => ConfigMap[], RegExp]>([
    ['lacks a part', () => good().toSpliced(1, 1), /is missing/],
    ['is not JSON', () => [listing('{')], /JSON/],
    ['is of a later format', () => [listing('{"format": 2}')], /format 2/],
    ['has the wrong shape', () => rooted(2, Buffer.from('{}')), /parts: /],
    ['inflates past its stated size', () => rooted(100, deflateRawSync(Buffer.alloc(8 * MiB))), /stated size of 100 B/],
    ['states a size past the limit', () => rooted(4096 * MiB, Buffer.from('x')), /past the limit/],
  ])('report an index that %s, and load the rest', (_, broken, why) => {
    const catalog = read(...broken(), written('mine', version('Text.', 'b')));
    expect(idsIn(catalog)).toEqual(['b']);
    expect(catalog.problems).toEqual([
      { path: 'ConfigMap ns/skillwave-catalog-default', severity: 'error', message: expect.stringMatching(why) },
    ]);
  });
});

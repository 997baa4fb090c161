import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { noise } from '../../../tests/support/big-library.ts';
import { scratch } from '../../../tests/support/scratch.ts';
import { bodyIn, fileIn, idsIn, skillMd } from '../../../tests/support/skills.ts';
import { sha256Hex } from '../../digest.ts';
import { KiB, MiB } from '../../limits.ts';
import { readCatalogText } from '../catalog.ts';
import { createAgentLayer, mergeCatalogs } from '../layers.ts';
import { loadCatalogFolder } from '../load/folder.ts';
import { listRequiredParts, type CatalogSnapshot } from '../pin.ts';
import { PART_BYTES } from './format.ts';
import { openCatalogSnapshot } from './read.ts';
import { takeCatalogSnapshot } from './write.ts';

const load = (files: Record<string, string | Uint8Array>) => loadCatalogFolder(scratch(files));

const open = ({ pin, parts }: CatalogSnapshot, mounted = pin.parts) =>
  openCatalogSnapshot(pin.digest, (name) => (mounted.includes(name) ? parts.get(name) : undefined));

const library = {
  'a/SKILL.md': skillMd('a'),
  'a/small.md': 'Small.',
  'b/SKILL.md': skillMd('b'),
  'b/large.bin': noise('b', MiB),
  '_shared/core/skill-routing.md': '| mail | a |',
  '_shared/core/other.md': 'Other.',
};

it('reads every file from only the parts of its skill', () => {
  const size = fc.oneof(fc.nat(300), fc.nat(400 * KiB), fc.constantFrom(PART_BYTES - 1, PART_BYTES, 2 * PART_BYTES));
  const content = fc
    .tuple(fc.nat(3), size)
    .map(([seed, bytes]) => (seed ? noise(`${seed}`, bytes) : Buffer.alloc(bytes, 'ab')));
  const file = fc.record({ content, executable: fc.boolean() });
  fc.assert(
    fc.property(fc.array(fc.array(file, { maxLength: 4 }), { maxLength: 4 }), (skills) => {
      const files = skills.flatMap((own, at) =>
        own.map((made, n) => ({ ...made, id: `s${at}`, path: `s${at}/é ${n}` })),
      );
      const root = scratch({
        ...Object.fromEntries(skills.map((_, at) => [`s${at}/SKILL.md`, skillMd(`s${at}`)])),
        ...Object.fromEntries(files.map(({ path, content: bytes }) => [path, bytes])),
      });
      for (const { path, executable } of files) chmodSync(join(root, path), executable ? 0o755 : 0o644);
      const snapshot = takeCatalogSnapshot(loadCatalogFolder(root), 'all');
      for (const part of snapshot.parts.values()) expect(part.length).toBeLessThanOrEqual(180 * KiB);
      for (const { id, path, content: bytes, executable } of files) {
        const opened = open(snapshot, listRequiredParts(snapshot.pin, [id]));
        const ref = fileIn(opened, id, path);
        expect([sha256Hex(opened.read(ref)), ref.executable ?? false]).toEqual([sha256Hex(bytes), executable]);
      }
      expect(takeCatalogSnapshot(open(snapshot), 'all').pin).toEqual(snapshot.pin);
    }),
    { numRuns: 40 },
  );
});

it('keeps every field of a skill and an agent', () => {
  const agent = { id: 'x', model: 'm', warnings: ['w'] };
  const catalog = mergeCatalogs([load(library), createAgentLayer([agent])]);
  const opened = open(takeCatalogSnapshot(catalog, 'all'));
  expect(opened.skills.get('a')).toEqual({ ...catalog.skills.get('a'), library: expect.any(String) });
  expect([...opened.agents.values()]).toEqual([agent]);
});

it('holds only what is used, so that an edit to anything else keeps its digest', () => {
  const use = { skills: ['a'], agents: [] };
  const snapshot = takeCatalogSnapshot(load(library), use);
  expect(idsIn(open(snapshot))).toEqual(['a']);
  expect(Buffer.concat([...snapshot.parts.values()]).length).toBeLessThan(2 * KiB);
  const digestWith = (edits: Record<string, string>) =>
    takeCatalogSnapshot(load({ ...library, ...edits }), use).pin.digest;
  expect(digestWith({ 'b/large.bin': 'edited', 'c/SKILL.md': '---\nbroken' })).toBe(snapshot.pin.digest);
  expect(digestWith({ '_shared/core/other.md': 'edited' })).not.toBe(snapshot.pin.digest);
});

it('lets a planner mount the bodies and the routing table, and no resource', () => {
  const snapshot = takeCatalogSnapshot(load(library), 'all');
  const opened = open(snapshot, listRequiredParts(snapshot.pin, 'bodies'));
  expect(bodyIn(opened, 'b')).toBe('Body of b.');
  expect(readCatalogText(opened, fileIn(opened, 'a', '_shared/core/skill-routing.md'))).toBe('| mail | a |');
  expect(() => opened.read(fileIn(opened, 'a', 'a/small.md'))).toThrow(/part \w+ is missing/);
});

it("does not require the parts of another skill's large file", () => {
  const { pin } = takeCatalogSnapshot(load(library), 'all');
  expect([listRequiredParts(pin, []).length, listRequiredParts(pin, ['a']).length, pin.parts.length]).toEqual([
    1, 4, 10,
  ]);
});

it('spreads the index of 1,780 skills over parts', () => {
  const ids = Array.from({ length: 1780 }, (_, at) => `s${at}`);
  const files = ids.map((id) => [`${id}/SKILL.md`, skillMd(id, undefined, `x${noise(id, 100).toString('hex')}`)]);
  const snapshot = takeCatalogSnapshot(load(Object.fromEntries(files)), 'all');
  expect(snapshot.pin.common.length).toBeGreaterThan(2);
  expect(bodyIn(open(snapshot, listRequiredParts(snapshot.pin, ['s1779'])), 's1779')).toBe('Body of s1779.');
});

it('renames few parts when one file of many grows', () => {
  const files = Object.fromEntries(Array.from({ length: 400 }, (_, at) => [`a/f${at}`, noise(`${at}`, 20 * KiB)]));
  const partsWith = (first: Uint8Array) =>
    takeCatalogSnapshot(load({ ...library, ...files, 'a/f0': first }), 'all').pin.parts;
  const before = partsWith(noise('0', KiB));
  expect(partsWith(noise('0', 60 * KiB)).filter((name) => !before.includes(name)).length).toBeLessThan(
    before.length / 8,
  );
});

it('refuses a part that was altered, whichever it is', () => {
  const snapshot = takeCatalogSnapshot(load({ 'a/SKILL.md': skillMd('a') }), 'all');
  for (const name of snapshot.pin.parts) {
    const altered = { ...snapshot, parts: new Map([...snapshot.parts, [name, Buffer.from('Other text')]]) };
    expect(() => bodyIn(open(altered), 'a')).toThrow(`part ${name} does not match its digest`);
  }
});

it('lets a later layer replace a skill, while the others keep their own shared files', () => {
  const upper = load({ 'a/SKILL.md': skillMd('a', 'Upper.'), '_shared/core/other.md': 'Upper other.' });
  const opened = open(takeCatalogSnapshot(mergeCatalogs([load(library), upper]), 'all'));
  expect(opened.skills.get('a')?.files).toEqual(['a/SKILL.md']);
  expect(['a', 'b'].map((id) => readCatalogText(opened, fileIn(opened, id, '_shared/core/other.md')))).toEqual([
    'Upper other.',
    'Other.',
  ]);
});

it('rejects layers that together exceed the limit', () => {
  const layer = (id: string) => load({ [`${id}/SKILL.md`]: skillMd(id), [`${id}/x`]: Buffer.alloc(17 * MiB, id) });
  expect(() => takeCatalogSnapshot(mergeCatalogs([layer('a'), layer('b')]), 'all')).toThrow(
    'limit for a catalog is 32 MiB',
  );
});

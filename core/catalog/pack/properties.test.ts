import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { mutatedDocuments, propertyOptions, mutatedTexts } from '../../../tests/support/mutations.ts';
import { noise } from '../../../tests/support/noise.ts';
import { handWrittenConfigMap, buildRawPack, readLayer } from '../../../tests/support/packs.ts';
import { compareText } from '../../text.ts';
import type { Catalog } from '../catalog.ts';
import { mergeCatalogs } from '../layers.ts';
import { loadCatalogTree } from '../load/load.ts';
import { listRequiredParts } from '../pin.ts';
import { decodePart, packCatalog, type ConfigMap } from './config-maps.ts';
import { PART_BYTES } from './format.ts';
import { createVerifyingReader, openCatalogSnapshot, readPackIndex } from './read.ts';
import { takeCatalogSnapshot } from './write.ts';

const slow = { timeout: 600_000 };
const some = { numRuns: Math.ceil(propertyOptions.numRuns / 3) };
const fewer = { numRuns: Math.ceil(propertyOptions.numRuns / 10) };
const pack = (catalog: Catalog) => packCatalog(catalog, { name: 'default' });

function load(files: Record<string, string | Uint8Array>) {
  const entries = Object.entries(files).sort(([a], [b]) => compareText(a, b));
  const tree = entries.map(([real, content]) => {
    const bytes = Buffer.from(content);
    const stat = () => ({ bytes: bytes.length, executable: real.endsWith('.sh') });
    return [real, { real, linked: false, stat, read: () => bytes }] as const;
  });
  const rest = { problems: [], locate: (path: string) => path, exists: (path: string) => path in files };
  return loadCatalogTree({ label: 'root', name: 'root', layout: 'catalog', files: new Map(tree), ...rest });
}

/** Returns everything that a step can observe of a skill. */
function skillIn(catalog: Catalog, id: string) {
  const { library, ...skill } = catalog.skills.get(id)!;
  const files = [...skill.files, ...skill.sharedFiles].map((path) => catalog.libraries.get(library)!.get(path)!);
  return {
    ...skill,
    refs: files,
    content: [skill.body, ...files].map((file) => Buffer.from(catalog.read(file)).toString('base64')),
  };
}
const readAllSkills = (catalog: Catalog) => [...catalog.skills.keys()].sort().map((id) => skillIn(catalog, id));

const large = Buffer.from(noise('large', 3 * PART_BYTES), 'base64');
const content = fc.oneof(
  { weight: 6, arbitrary: fc.uint8Array({ maxLength: 50 }) },
  { weight: 3, arbitrary: fc.nat(400).map((times) => 'é same '.repeat(times)) },
  fc.constantFrom(-1, 0, 1, PART_BYTES).map((more) => large.subarray(0, PART_BYTES + more)),
);
const name = fc.constantFrom('a', 'B', 'é', '10', '9', '__proto__x', 'constructor');
const resources = fc.dictionary(fc.constantFrom('run.sh', 'x/y.md', 'b.bin', '../_shared/s.md'), content, {
  maxKeys: 3,
});
const catalogs = fc
  .uniqueArray(fc.tuple(name, fc.string({ unit: 'grapheme' }), resources), { selector: ([id]) => id, maxLength: 4 })
  .map((skills) =>
    skills.flatMap(([id, text, files], n) => [
      [`s${n}/SKILL.md`, `---\n${stringify({ name: id, description: text })}---\n${text}`],
      ...Object.entries(files).map(([path, bytes]) => [
        path.startsWith('../') ? path.slice(3) : `s${n}/${path}`,
        bytes,
      ]),
    ]),
  )
  .map((files) => load(Object.fromEntries(files)));

describe('any catalog', () => {
  it('round-trips through its ConfigMaps, and each skill needs only the parts that its pod mounts', slow, () => {
    fc.assert(
      fc.property(catalogs, (catalog) => {
        const pushed = readLayer(pack(catalog));
        expect(readAllSkills(pushed)).toEqual(readAllSkills(catalog));
        const { pin, parts } = takeCatalogSnapshot(pushed, 'all');
        expect([...parts.values()].filter((part) => part.length > PART_BYTES)).toEqual([]);
        for (const id of catalog.skills.keys()) {
          const mounted = listRequiredParts(pin, [id]);
          const pinned = openCatalogSnapshot(pin.digest, (part) =>
            mounted.includes(part) ? parts.get(part) : undefined,
          );
          expect(skillIn(pinned, id)).toEqual(skillIn(catalog, id));
        }
      }),
      fewer,
    );
  });

  it('gives the same bytes in any order, beside any other entries, and after a round trip', slow, () => {
    const other = load({ 'other/SKILL.md': '---\ndescription: Other\n---\nOther.' });
    const shuffled = catalogs.chain((catalog) => {
      const ids = [...catalog.skills.keys()];
      return fc.tuple(fc.constant(catalog), fc.shuffledSubarray(ids, { minLength: ids.length }));
    });
    fc.assert(
      fc.property(shuffled, ([catalog, skills]) => {
        const packed = pack(catalog);
        const reordered = { ...catalog, skills: new Map(skills.map((id) => [id, catalog.skills.get(id)!])) };
        expect(pack(reordered)).toEqual(packed);
        const roundabout = mergeCatalogs([other, readLayer(packed.toReversed())]);
        expect(takeCatalogSnapshot(roundabout, { skills, agents: [] }).pin).toEqual(
          takeCatalogSnapshot(catalog, 'all').pin,
        );
      }),
      fewer,
    );
  });
});

const entries = {
  agent_skills: [{ id: 's', description: 'S', content: { body: 'S.' }, inject: { target: 'both', max_chars: 90 } }],
  agent_providers: [{ id: 'p', type: 'openai', model: 'm', price: { input: 1, output: 2 } }],
  mcp_providers: [{ id: 'm', description: 'M', stdio: { command: 'x', args: ['-y'], env: { A: 'b' } } }],
  agent_tools: [{ id: 'read', description: 'Reads.' }],
};

describe('a damaged catalog is usable, or left out with an error that names its ConfigMap', () => {
  const whole = load({
    'all.yaml': stringify(entries),
    'a/SKILL.md': '---\ndescription: A\n---\nA.',
    'a/x.sh': 'x'.repeat(99),
  });
  const packed = pack(whole);

  /** Returns whether the catalog has errors, and checks that whatever did load is usable by a run. */
  function isRefused(configMaps: ConfigMap[]) {
    const catalog = readLayer(configMaps);
    const { pin, parts } = takeCatalogSnapshot(catalog, 'all');
    expect(readAllSkills(openCatalogSnapshot(pin.digest, (part) => parts.get(part)))).toHaveLength(catalog.skills.size);
    for (const { path, message } of catalog.problems) {
      expect(path).toMatch(/^ConfigMap /);
      expect(message).not.toMatch(
        /call stack|Cannot read|Cannot convert|is not a function|not iterable|ERR_|argument must/,
      );
    }
    return catalog.problems.some(({ severity }) => severity === 'error');
  }

  function expectBoth(layers: fc.Arbitrary<ConfigMap[]>) {
    const outcomes = new Set([isRefused(packed)]);
    fc.assert(
      fc.property(layers, (layer) => void outcomes.add(isRefused(layer))),
      some,
    );
    expect(outcomes).toEqual(new Set([true, false]));
  }

  it('when any byte of any part has changed', slow, () => {
    fc.assert(
      fc.property(fc.nat(packed.length - 2), fc.nat(), fc.integer({ min: 1, max: 255 }), (which, where, flip) => {
        const bytes = Buffer.from(decodePart(packed[which]!)!);
        bytes[where % bytes.length]! ^= flip;
        const [key] = Object.keys(packed[which]!.binaryData!);
        const layer = packed.with(which, { ...packed[which]!, binaryData: { [key!]: bytes.toString('base64') } });
        expect(readLayer(layer)).toMatchObject({
          skills: new Map(),
          problems: [{ message: expect.stringContaining('digest') }],
        });
      }),
      some,
    );
  });

  it('when its index ConfigMap has typos', slow, () => {
    const listing = packed.at(-1)!.data!['skillwave-index.json']!;
    expectBoth(
      mutatedTexts(listing).map((text) => packed.with(-1, handWrittenConfigMap({ 'skillwave-index.json': text }))),
    );
  });

  it('when its header or its index is changed and the digests still match', slow, () => {
    const { pin, parts } = takeCatalogSnapshot(whole, 'all');
    const index = readPackIndex(
      pin.digest,
      createVerifyingReader((part) => parts.get(part)),
    ) as object;
    const under = (value: unknown, header?: unknown) => {
      const json = Buffer.from(JSON.stringify(value));
      return [...packed.slice(0, -1), ...buildRawPack(json, { bytes: json.length, ...Object(header) })];
    };
    const headers = mutatedDocuments({ format: 1, bytes: 9, parts: ['a'] }).map((header) => under(index, header));
    expectBoth(fc.oneof({ weight: 4, arbitrary: mutatedDocuments(index).map((value) => under(value)) }, headers));
  });

  it('when it is hand-written, with any field changed or mistyped', slow, () => {
    const texts = fc.oneof(
      mutatedDocuments(entries).map((value) => stringify(value)),
      mutatedTexts(stringify(entries)),
    );
    expectBoth(texts.map((text) => [handWrittenConfigMap({ 'all.yaml': text })]));
  });
});

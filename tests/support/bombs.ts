/* A program that feeds Skillwave inputs designed to exhaust its resources, and prints a line of JSON for each. */
import { constants, deflateRawSync, gzipSync } from 'node:zlib';
import type { ConfigMap } from '../../core/catalog/pack/config-maps.ts';
import { computePartName } from '../../core/catalog/pack/format.ts';
import { splitIntoParts } from '../../core/catalog/pack/write.ts';
import { KiB, MiB } from '../../core/limits.ts';
import { formatDiagnostic, getErrorMessage, InputError, isErrorDiagnostic } from '../../core/parse/diagnostics.ts';
import { readDocument, toObjectDocument } from '../../core/parse/document.ts';
import { loadWorkflowDocument, loadWorkflowObject } from '../../core/workflow/definition.ts';
import { expandWorkflow } from '../../core/workflow/expand.ts';
import { LogReader } from '../../engine/log/log.ts';
import { memoryStore } from './memory-store.ts';
import { handWrittenConfigMap, buildRawPack, toPartConfigMap, readLayer } from './packs.ts';

const times = <T>(length: number, make: (n: number) => T) => Array.from({ length }, (_, n) => make(n));
const nestedAliases = (ground: string, floor: (below: string) => string) =>
  [`k0: &k0 ${ground}`, ...times(30, (n) => `k${n + 1}: &k${n + 1} ${floor(`*k${n}`)}`)].join('\n');
const nine = (alias: string) => `[${times(9, () => alias).join()}]`;

/** Each case has YAML fields small enough for frontmatter, and the expected error text. */
const YAML: Record<string, [string, string]> = {
  'aliases of aliases': [nestedAliases('lol', nine), 'aliases expand past the limit'],
  'aliases of empty lists': [nestedAliases('[]', nine), 'aliases expand past the limit'],
  'merges of merges': [nestedAliases('{}', (below) => `{<<: ${nine(below)}}`), 'aliases expand past the limit'],
  'aliases as keys': [nestedAliases('lol', (below) => `{? ${nine(below)} : 1}`), 'aliases expand past the limit'],
  'many aliases of a long text': [
    `k: &k ${'x'.repeat(20 * KiB)}\ndescription: [${'*k,'.repeat(10_000)}]`,
    'aliases expand past the limit',
  ],
  'an alias inside itself': ['description: &k [*k]', 'inside the value that it names'],
  'nested brackets': [`description: ${'['.repeat(60_000)}`, 'limit of 100 levels'],
  'nested blocks': [`description:\n${'- '.repeat(30_000)}x`, 'limit of 100 levels'],
  'nesting through aliases': [nestedAliases('x', (below) => `[[[[${below}]]]]`), 'limit of 100 levels'],
};

const head = { apiVersion: 'skillwave.dev/v1alpha1', kind: 'Workflow', metadata: { name: 'w' } };
const file = (text: string) => () => loadWorkflowDocument(readDocument(text, 'w.yaml'), 'w');
const applied = (spec: object) => () => loadWorkflowObject(toObjectDocument({ ...head, spec }));
const layer = (configMaps: ConfigMap[]) => () => {
  const errors = readLayer(configMaps).problems.filter(isErrorDiagnostic);
  if (errors.length > 0) throw new Error(formatDiagnostic(errors[0]!));
};

const PLACES: Record<string, (yaml: string) => () => unknown> = {
  'a manifest': (yaml) => file(`kind: Workflow\n${yaml}`),
  'a source': (source) => applied({ source }),
  "a ConfigMap's skill entry": (yaml) =>
    layer([handWrittenConfigMap({ 'a.yaml': `id: a\ncontent: {body: A.}\n${yaml}` })]),
  frontmatter: (yaml) => layer([handWrittenConfigMap({ 'a.md': `---\nname: a\n${yaml}\n---\nA.` })]),
};

/** Compresses `start`, then `unit` repeated to `mebibytes`, then `end`, without holding the whole text in memory. */
function compressRepeated(start: string, unit: string, mebibytes: number, end: string) {
  const block = (text: string) => deflateRawSync(text, { finishFlush: constants.Z_FULL_FLUSH });
  const middle = block(unit.repeat(MiB / unit.length));
  const stored = Buffer.concat([block(start), ...times(mebibytes, () => middle), deflateRawSync(end)]);
  return { stored, bytes: start.length + mebibytes * MiB + end.length };
}

const EMPTY = { parts: [], blobs: [], libraries: [], skills: [], agents: [], mcpServers: [], tools: [], problems: [] };

function indexWith(key: string, unit: string, mebibytes: number, last: string) {
  const [start, end] = JSON.stringify({ ...EMPTY, [key]: ['@'] }).split('"@"');
  const { stored, bytes } = compressRepeated(start!, unit, mebibytes, last + end!);
  return buildRawPack(stored, { bytes });
}

const gibibyte = () => compressRepeated('', ' ', 1024, ' ');

function packWithFile(bytes: number) {
  const { stored } = gibibyte();
  const parts = splitIntoParts(stored);
  const blobs = [['0'.repeat(64), bytes, 0, 0, stored.length]];
  const json = Buffer.from(JSON.stringify({ ...EMPTY, parts: parts.map(computePartName), blobs }));
  return [...parts.map(toPartConfigMap), ...buildRawPack(json, { bytes: json.length })];
}

function logWith(bytes: number, as: 'record' | 'payload') {
  const store = memoryStore();
  const member = gzipSync(Buffer.alloc(MiB));
  const body = { blob: 'b', bytes, start: '' };
  store.held.set('b', Buffer.concat(times(1024, () => member)));
  store.records.push(JSON.stringify({ version: 3, sequence: 1, writer: 'w', at: 0, events: body }));
  const reader = new LogReader(store, new AbortController().signal);
  return () => (as === 'record' ? reader.readNew() : reader.readPayload(body));
}

const step = { id: 'a', description: 'A.' };
const run = (fields: object) => () => {
  const catalog = readLayer([handWrittenConfigMap({ 'a.md': `---\nname: ${'a'.repeat(100)}\n---\nA.` })]);
  return expandWorkflow(applied({ model: 'echo', steps: [{ ...step, ...fields }] })(), catalog);
};
const deep = () => JSON.parse(`${'{"not":'.repeat(9000)}{}${'}'.repeat(9000)}`);
const aliasHeavyEntry = (n: number) =>
  `k: &k ${'x'.repeat(2 * KiB)}\nid: s${n}\ncontent: {body: A.}\ndescription: [${'*k,'.repeat(90)}]`;

type Bomb = [name: string, refusal: string, prepare: () => () => unknown];

const BOMBS: Bomb[] = [
  ...Object.entries(YAML).flatMap(([name, [yaml, refusal]]) =>
    Object.entries(PLACES).map(([place, put]): Bomb => [`${name} in ${place}`, refusal, () => put(yaml)]),
  ),
  ['a workflow of 2 MiB', 'limit of 1 MiB a workflow', () => applied({ goal: 'x'.repeat(2 * MiB) })],
  ['a source of 2 MiB', 'limit of 1 MiB a workflow', () => applied({ source: '- '.repeat(MiB) })],
  ['5,001 steps', 'limit is 5,000 steps', () => applied({ steps: times(5001, (n) => ({ ...step, id: `s${n}` })) })],
  ['200,000 steps that are numbers', 'limit of 20,000 items', () => applied({ steps: times(200_000, () => 1) })],
  [
    '200,000 skills that are numbers',
    'limit',
    () => applied({ steps: [{ ...step, skills: times(200_000, () => 1) }] }),
  ],
  [
    '300,000 faults in short lists',
    'dependsOn',
    () => applied({ steps: times(3000, () => ({ ...step, dependsOn: times(100, () => 1) })) }),
  ],
  [
    'a deep schema from the API server',
    'limit of 100 levels',
    () => applied({ steps: [{ ...step, outputSchema: deep() }] }),
  ],
  ['a glob that backtracks', 'limit for a glob', () => run({ skillsOnDemand: [`${'*a'.repeat(30)}b`] })],
  ['a glob of nested groups', 'limit for a glob', () => run({ skillsOnDemand: [`*${'('.repeat(50_000)}`] })],
  ['an expression of nested brackets', 'nested too deeply', () => run({ when: '('.repeat(60_000) })],
  ['an expression with a long gap', 'limit of 200 spaces', () => run({ when: `true${' '.repeat(60_000)}x` })],
  [
    'a link of 1 MiB of dots, in a skill that is given twice',
    'defined twice',
    () =>
      layer([
        handWrittenConfigMap(
          Object.fromEntries(times(2, (n) => [`${n}.md`, `---\nname: a\n---\n../${'.'.repeat(MiB)}x`])),
        ),
      ]),
  ],
  ['1 MiB of tiny values', 'limit of 600,000 YAML tokens', () => file(`[${'1,'.repeat(MiB / 2 - 1)}]`)],
  ['syntax errors without end', 'w.yaml:1:', () => file(`[${','.repeat(100_000)}]`)],
  ['1 MiB of invalid escapes', 'w.yaml:1:2: Invalid escape', () => file(`"${'\\q'.repeat(MiB / 2 - 1)}"`)],
  ['documents without end', 'limit of 10,000 documents', () => file('---\n'.repeat(50_000))],
  ['keys inside keys', 'w.yaml:1:', () => file(`kind: Workflow\n${'{'.repeat(60)}"a"${'}'.repeat(60)}: 1`)],
  ['1 MiB of frontmatter', 'limit of 64 KiB', () => PLACES.frontmatter!('a:\n'.repeat(MiB / 3))],
  [
    'a catalog of 33 MiB',
    'limit for a catalog is 32 MiB',
    () => layer([handWrittenConfigMap({ 'SKILL.md': 'x'.repeat(33 * MiB) })]),
  ],
  [
    'entries that each stay within their aliases’ limit',
    'limit for a catalog is 32 MiB',
    () => layer([handWrittenConfigMap(Object.fromEntries(times(400, (n) => [`s${n}.yaml`, aliasHeavyEntry(n)])))]),
  ],
  [
    'an index that admits to 1 GiB',
    'past the limit',
    () => layer(buildRawPack(gibibyte().stored, { bytes: 1024 * MiB })),
  ],
  [
    'an index of 1 GiB that claims 2 MiB',
    'stated size of 2 MiB',
    () => layer(buildRawPack(gibibyte().stored, { bytes: 2 * MiB })),
  ],
  ['an index of 15 million values', 'past the limit', () => layer(indexWith('skills', '{}, ', 30, '{}'))],
  ['an index of 500,000 faulty skills', 'skills.0.id', () => layer(indexWith('skills', '{}, ', 2, '{}'))],
  ['an index of 500,000 libraries', 'libraries', () => layer(indexWith('libraries', '[], ', 2, '[]'))],
  [
    'a thousand indexes of one large pack',
    'limit of 96 MiB together',
    () => {
      const pack = indexWith('skills', ' ', 8, '');
      return layer([...pack, ...times(1000, (n) => handWrittenConfigMap(pack.at(-1)!.data!, `copy-${n}`))]);
    },
  ],
  ['a packed file that admits to 1 GiB', "past a catalog's limit", () => layer(packWithFile(1024 * MiB))],
  ['a packed file of 1 GiB that claims 2 MiB', 'stated size of 2 MiB', () => layer(packWithFile(2 * MiB))],
  ['a record that admits to 1 GiB', 'the limit is', () => logWith(1024 * MiB, 'record')],
  ['a record of 1 GiB that claims 2 MiB', 'is damaged', () => logWith(2 * MiB, 'record')],
  ['a blob that admits to 1 GiB', 'the limit is', () => logWith(1024 * MiB, 'payload')],
  ['a blob of 1 GiB that claims 2 MiB', 'is damaged', () => logWith(2 * MiB, 'payload')],
];

for (const [name, refusal, prepare] of BOMBS) {
  const give = prepare();
  const before = process.cpuUsage();
  let said = 'It was accepted.';
  try {
    await give();
  } catch (error) {
    said = (error instanceof InputError ? formatDiagnostic(error.diagnostics[0]!) : getErrorMessage(error)).slice(
      0,
      300,
    );
  }
  const { user, system } = process.cpuUsage(before);
  const peakMiB = Math.round(process.resourceUsage().maxRSS / KiB);
  console.log(JSON.stringify({ name, refusal, said, cpuMs: Math.round((user + system) / 1000), peakMiB }));
}

import { isAlias, isMap, isNode, isScalar, parseAllDocuments, Scalar, visit } from 'yaml';
import type { Document, Node, YAMLMap } from 'yaml';

/** A field of a skill or agent entry, such as `content.body`. */
export interface YamlEntryField {
  entry: { kind: 'skill' | 'agent'; id: string };
  within?: string;
  key: string;
}

export function readYamlField(yaml: string, field: YamlEntryField): unknown {
  const found = findFieldMap(yaml, field);
  return (found?.map.toJS(found.document) as Record<string, unknown> | undefined)?.[field.key];
}

/** Changes one value and nothing else, as a `|` block if possible. Undefined if the entry has no map to hold it. */
export function setYamlField(yaml: string, field: YamlEntryField, value: string | number): string | undefined {
  const map = findFieldMap(yaml, field)?.map;
  if (!map) return undefined;
  const wanted = typeof value === 'string' ? value.trimEnd() : value;
  const node = map.get(field.key, true) as unknown;
  const edits = isNode(node) ? listReplacements(yaml, map, node, wanted) : listAdditions(yaml, map, field.key, wanted);
  return edits.find((edited) => {
    const read = readYamlField(edited, field);
    return (typeof read === 'string' ? read.trimEnd() : read) === wanted;
  });
}

/** Returns undefined if the file has a YAML error. */
function findFieldMap(yaml: string, field: YamlEntryField): { map: YAMLMap; document: Document } | undefined {
  const documents = parseAllDocuments(yaml, { merge: true });
  if (documents.some(({ errors }) => errors.length > 0)) return undefined;
  for (const document of documents) {
    let found: YAMLMap | undefined;
    visit(document, {
      Map(_, map) {
        if (isEntry(map, document, field.entry)) found ??= map;
      },
    });
    if (!found) continue;
    const inner = field.within === undefined ? found : found.get(field.within, true);
    const map = isAlias(inner) ? inner.resolve(document) : inner;
    return isMap(map) ? { map, document } : undefined;
  }
  return undefined;
}

/** A skill, an agent and a server in one file may share an id, so the kind is checked too. */
function isEntry(map: YAMLMap, document: Document, { kind, id }: YamlEntryField['entry']): boolean {
  const named = map.get('id', true);
  if (!isScalar(named) || named.source?.trim() !== id) return false;
  const fields = map.toJS(document) as object;
  return kind === 'skill' ? 'content' in fields : !['content', 'stdio', 'streamable_http'].some((key) => key in fields);
}

function listReplacements(yaml: string, map: YAMLMap, node: Node, value: string | number): string[] {
  const [start = 0, end = 0] = node.range ?? [];
  const old = yaml.slice(start, end).replace(/\n\s*$/, '');
  const own = isScalar(node) && node.type === Scalar.BLOCK_LITERAL && /^(.*)\n(?: *\n)*( +)\S/.exec(old);
  const kept = own && typeof value === 'string' ? [formatBlockScalar(own[1] ?? '', own[2] ?? '', value)] : [];
  const gap = yaml[start - 1] === ':' && old === '' ? ' ' : '';
  const [before, after] = [yaml.slice(0, start), yaml.slice(start + old.length)];
  return [...kept, ...listSpellings(yaml, map, value)].map((text) => before + gap + text + after);
}

/** Returns candidate texts with the field added after the map's last one. */
function listAdditions(yaml: string, map: YAMLMap, key: string, value: string | number): string[] {
  const last = map.items.at(-1)?.value;
  const end = yaml.slice(0, (isNode(last) && last.range?.[1]) || 0).trimEnd().length;
  const at = map.flow ? end : `${yaml}\n`.indexOf('\n', end);
  const opening = map.flow ? `, "${key}": ` : `\n${findIndent(yaml, map)}${key}: `;
  return listSpellings(yaml, map, value).map((text) => yaml.slice(0, at) + opening + text + yaml.slice(at));
}

function listSpellings(yaml: string, map: YAMLMap, value: string | number): string[] {
  const isBlock = typeof value === 'string' && !map.flow;
  return [...(isBlock ? [formatBlockScalar('|', `${findIndent(yaml, map)}  `, value)] : []), JSON.stringify(value)];
}

function formatBlockScalar(header: string, indent: string, text: string): string {
  return [header, ...text.split('\n').map((line) => line && indent + line)].join('\n');
}

function findIndent(yaml: string, map: YAMLMap): string {
  const start = map.range?.[0] ?? 0;
  return ' '.repeat(start - (yaml.slice(0, start).lastIndexOf('\n') + 1));
}

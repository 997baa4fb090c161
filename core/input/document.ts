import { isCollection, isMap, isNode, isScalar, isSeq, LineCounter, visit } from 'yaml';
import type { Document, Node, YAMLError, YAMLMap } from 'yaml';
import { Aliases } from './aliases.ts';
import { parseYaml } from './parse.ts';
import type { PlaceAt } from './parse.ts';
import { errorAt, InputError, messageOf, warningAt } from './problem.ts';
import type { Place, Problem } from './problem.ts';

export type FieldPath = readonly PropertyKey[];

/** Data that a user wrote, with the way back from each field to where it stands. */
export interface InputDocument {
  value: unknown;
  warnings: Problem[];
  /** How much more the value holds than its text, through aliases. */
  aliasedBytes?: number;
  /** Where the field's value, or its key, stands; for an absent field, where its nearest parent does. */
  placeOf(field: FieldPath, part?: 'key' | 'value'): Place;
  /** The characters of a scalar that was typed without quotes: `1.10` for the number 1.1. */
  typedText(field: FieldPath, part?: 'key' | 'value'): string | undefined;
  /** Whether the value stands after a `!word` that YAML took for a tag. */
  isTagged?(field: FieldPath): boolean;
  /** Whether the field stands inside `{ }` or `[ ]`. */
  isInBrackets?(field: FieldPath): boolean;
}

/** `spec.steps[2].id` */
export function formatField(field: FieldPath): string {
  return field
    .map((key, index) => (typeof key === 'number' ? `[${key}]` : `${index > 0 ? '.' : ''}${String(key)}`))
    .join('');
}

/** Data that did not come from a file, such as an object from the API server. Its places are field paths. */
export function objectDocument(value: unknown): InputDocument {
  return { value, warnings: [], placeOf: (field) => ({ path: formatField(field) }), typedText: () => undefined };
}

/** Reads YAML or JSON that holds one document. `firstLine` is for text that starts further down its file. */
export function readDocument(text: string, path: string, firstLine = 1): InputDocument {
  const [first, second] = readDocuments(text, path, firstLine);
  if (!first) throw InputError.at(path, 'is empty.');
  if (second) {
    throw new InputError([errorAt(second.placeOf([]), 'a second document starts here. Give each its own file.')]);
  }
  return first;
}

/** Reads every document that is not empty. Merge keys are applied, and a repeated key is an error. */
export function readDocuments(text: string, path: string, firstLine = 1): InputDocument[] {
  const lineCounter = new LineCounter();
  const placeAt = (offset: number): Place => {
    const { line, col } = lineCounter.linePos(offset);
    return { path, line: line + firstLine - 1, column: col };
  };
  const aliases = new Aliases(text, placeAt);
  try {
    return Array.from(parseYaml(text, lineCounter, placeAt), (parsed) =>
      toInputDocument(parsed, text, placeAt, aliases),
    ).filter((document) => document.value !== null);
  } catch (error) {
    throw error instanceof InputError ? error : InputError.at(path, `can't be read as YAML: ${messageOf(error)}.`);
  }
}

function toInputDocument(parsed: Document.Parsed, text: string, placeAt: PlaceAt, aliases: Aliases): InputDocument {
  const [syntaxError] = parsed.errors;
  if (syntaxError) throw new InputError([errorAt(placeAt(syntaxError.pos[0]), explain(syntaxError, text))]);
  const placeOfNode = (node: unknown): Place => placeAt((isNode(node) && node.range?.[0]) || 0);
  const errors: Problem[] = [];
  const warnings = parsed.warnings.map((warning) => warningAt(placeAt(warning.pos[0]), `${warning.message}.`));
  visit(parsed, {
    Map(_, map) {
      const seen = new Map<unknown, Node>();
      for (const { key } of map.items) {
        if (!isScalar(key) || isMergeKey(key)) continue;
        const name = String(key.value);
        const earlier = seen.get(name);
        if (earlier) {
          const message = `the key "${name}" is given twice, first on line ${placeOfNode(earlier).line}. Keep one.`;
          errors.push(errorAt(placeOfNode(key), message));
        }
        seen.set(name, key);
      }
    },
    Scalar(_, scalar) {
      const end = scalar.range?.[1] ?? 0;
      const cut = scalar.type === 'PLAIN' && scalar.source && /^ #[^\s#].*/.exec(text.slice(end, end + 60));
      if (!cut) return;
      const message = `YAML takes "${cut[0].trim()}" for a comment, which cuts the text. Put the whole value in quotes.`;
      warnings.push(warningAt(placeAt(end + 1), message));
    },
  });
  if (errors.length > 0) throw new InputError(errors);
  const aliasedBytes = aliases.expand(parsed);
  const find = finderFor(parsed);
  return {
    value: parsed.toJS(),
    warnings,
    aliasedBytes,
    placeOf: (field, part = 'value') => placeOfNode(find(field)[part]),
    isTagged(field) {
      const { value, exact } = find(field);
      return exact && isNode(value) && Boolean(value.tag?.startsWith('!'));
    },
    isInBrackets(field) {
      const { value: parent } = find(field.slice(0, -1));
      return isCollection(parent) && Boolean(parent.flow);
    },
    typedText(field, part = 'value') {
      const { [part]: value, exact } = find(field);
      return exact && isScalar(value) && value.type === 'PLAIN' ? value.source : undefined;
    },
  };
}

function explain(error: YAMLError, text: string): string {
  const general = `${error.message}. Check the indentation here, and put text that holds any of : # { [ " in quotes.`;
  return commonCause(error, text) ?? general;
}

/** The usual mistake behind a syntax error, if it is one. It quotes nothing from the text. */
export function commonCause(error: YAMLError, text: string): string | undefined {
  const [line = ''] = text.slice(text.lastIndexOf('\n', error.pos[0]) + 1).split('\n', 1);
  if (line.startsWith('```')) return 'a Markdown code fence is no part of YAML or JSON. Remove the lines with ```.';
  if (/^\s*\/[/*]/.test(line)) return 'JSON has no comments, and those of YAML start with #. Remove this one.';
  if (/^ *\u00a0|[:-]\u00a0/.test(line)) return 'this line has a no-break space (U+00A0). Type a plain space there.';
  if (error.code === 'BLOCK_AS_IMPLICIT_KEY')
    return 'a colon and a space start a new key in YAML. Put this value in quotes.';
  if (/[:-] +!\S/.test(line)) return 'YAML takes a ! at the start of a value for a tag. Put this value in quotes.';
  if (error.code === 'TAB_AS_INDENT') return 'YAML does not allow tabs as indentation. Indent with spaces.';
  return undefined;
}

function isMergeKey(key: unknown): boolean {
  return isScalar(key) && key.type === 'PLAIN' && key.source === '<<';
}

interface Found {
  key: unknown;
  value: unknown;
}

/** The library finds a key by searching. Done for each field of a large map, that takes minutes. */
function finderFor(parsed: Document.Parsed): (field: FieldPath) => Found & { exact: boolean } {
  const indexes = new Map<YAMLMap, ReadonlyMap<string, Found>>();
  const indexOf = (map: YAMLMap): ReadonlyMap<string, Found> => {
    const known = indexes.get(map);
    if (known) return known;
    const sources = map.items.flatMap(({ key, value }) =>
      isMergeKey(key) ? (isSeq(value) ? value.items : value) : [],
    );
    const merged = sources.toReversed().flatMap((source) => (isMap(source) ? [...indexOf(source)] : []));
    const own = map.items.flatMap((pair) => (isScalar(pair.key) ? [[String(pair.key), pair] as const] : []));
    const index = new Map([...merged, ...own]);
    indexes.set(map, index);
    return index;
  };
  return (field) => {
    let found: Found = { key: parsed.contents, value: parsed.contents };
    for (const name of field) {
      const item = isSeq(found.value) ? found.value.items[Number(name)] : undefined;
      const next = isMap(found.value) ? indexOf(found.value).get(String(name)) : item && { key: item, value: item };
      if (!next) return { ...found, exact: false };
      const { key, value } = next as Found;
      found = { key, value: value ?? key };
    }
    return { ...found, exact: true };
  };
}

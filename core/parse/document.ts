import {
  isCollection,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  visit,
  type Document,
  type Node,
  type YAMLError,
  type YAMLMap,
} from 'yaml';
import { tryDecodeText } from '../text.ts';
import {
  errorAt,
  formatField,
  getErrorMessage,
  InputError,
  warningAt,
  type Diagnostic,
  type FieldLocator,
  type FieldPath,
  type SourceLocation,
} from './diagnostics.ts';
import { AliasExpander, parseYaml, type OffsetLocator } from './yaml.ts';

/** Parsed user input that can map each field back to its source location. */
export interface InputDocument {
  value: unknown;
  warnings: Diagnostic[];
  /** The bytes that alias expansion added to the value. */
  aliasedBytes?: number;
  /** The location of the field's value or key. For an absent field, the location of its nearest parent. */
  locate: FieldLocator;
  /** The source text of an unquoted scalar: `1.10` for the number 1.1. */
  plainScalarText(field: FieldPath, part?: 'key' | 'value'): string | undefined;
  /** Whether the value follows a `!word` that YAML parsed as a tag. */
  isTagged?(field: FieldPath): boolean;
  /** Whether the field is inside `{ }` or `[ ]`. */
  isInFlowCollection?(field: FieldPath): boolean;
}

/** Like `tryDecodeText`, but throws an `InputError` for a file that is not UTF-8. */
export function decodeText(bytes: Uint8Array, path: string): string {
  const text = tryDecodeText(bytes);
  if (text !== undefined) return text;
  throw InputError.at(path, 'is not UTF-8 text; it may be UTF-16 or a Windows code page. Save it as UTF-8.');
}

/** Wraps data that did not come from a file, such as an API server object. Its locations are field paths. */
export function toObjectDocument(value: unknown): InputDocument {
  return { value, warnings: [], locate: (field) => ({ path: formatField(field) }), plainScalarText: () => undefined };
}

/** Parses YAML or JSON with exactly one document. `firstLine` is for text that starts further down in its file. */
export function readDocument(text: string, path: string, firstLine = 1): InputDocument {
  const [first, second] = readDocuments(text, path, firstLine);
  if (!first) throw InputError.at(path, 'is empty.');
  if (second) throw InputError.at(second.locate([]), 'a second document starts here. Give each its own file.');
  return first;
}

/** Parses every non-empty document. Merge keys are applied, and a duplicate key is an error. */
export function readDocuments(text: string, path: string, firstLine = 1): InputDocument[] {
  const lineCounter = new LineCounter();
  const locateOffset = (offset: number): SourceLocation => {
    const { line, col } = lineCounter.linePos(offset);
    return { path, line: line + firstLine - 1, column: col };
  };
  const source = { text, locateOffset, aliases: new AliasExpander(text, locateOffset) };
  // The library creates an Error for every syntax error and warning. Their stack traces would take most of the time and
  // memory on a malformed file, and are never shown.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    const documents = Array.from(parseYaml(text, lineCounter, locateOffset), (parsed) => toDocument(parsed, source));
    return documents.filter(({ value }) => value !== null);
  } catch (error) {
    if (error instanceof InputError) throw error;
    throw InputError.at(path, `can't be read as YAML: ${getErrorMessage(error)}.`);
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

type YamlSource = { text: string; locateOffset: OffsetLocator; aliases: AliasExpander };

function toDocument(parsed: Document.Parsed, { text, locateOffset, aliases }: YamlSource): InputDocument {
  const [syntaxError] = parsed.errors;
  if (syntaxError) throw InputError.at(locateOffset(syntaxError.pos[0]), explainSyntaxError(syntaxError, text));
  const locateNode = (node: unknown): SourceLocation => locateOffset((isNode(node) && node.range?.[0]) || 0);
  const errors: Diagnostic[] = [];
  const warnings = parsed.warnings.map((warning) => warningAt(locateOffset(warning.pos[0]), `${warning.message}.`));
  visit(parsed, {
    Map(_, map) {
      const seen = new Map<unknown, Node>();
      for (const { key } of map.items) {
        if (!isScalar(key) || isMergeKey(key)) continue;
        const name = String(key.value);
        const earlier = seen.get(name);
        if (earlier) {
          const message = `the key "${name}" is given twice, first on line ${locateNode(earlier).line}. Keep one.`;
          errors.push(errorAt(locateNode(key), message));
        }
        seen.set(name, key);
      }
    },
    Scalar(_, scalar) {
      const end = scalar.range?.[1] ?? 0;
      const cut = scalar.type === 'PLAIN' && scalar.source && /^ #[^\s#].*/.exec(text.slice(end, end + 60));
      if (!cut) return;
      const message = `YAML takes "${cut[0].trim()}" for a comment, which cuts the text. Put the whole value in quotes.`;
      warnings.push(warningAt(locateOffset(end + 1), message));
    },
  });
  if (errors.length > 0) throw new InputError(errors);
  const aliasedBytes = aliases.expand(parsed);
  const find = createFieldFinder(parsed);
  return {
    value: parsed.toJS(),
    warnings,
    aliasedBytes,
    locate: (field, part = 'value') => locateNode(find(field)[part]),
    isTagged(field) {
      const { value, exact } = find(field);
      return exact && isNode(value) && Boolean(value.tag?.startsWith('!'));
    },
    isInFlowCollection(field) {
      const { value: parent } = find(field.slice(0, -1));
      return isCollection(parent) && Boolean(parent.flow);
    },
    plainScalarText(field, part = 'value') {
      const { [part]: value, exact } = find(field);
      return exact && isScalar(value) && value.type === 'PLAIN' ? value.source : undefined;
    },
  };
}

function explainSyntaxError(error: YAMLError, text: string): string {
  const general = `${error.message}. Check the indentation here, and put text that holds any of : # { [ " in quotes.`;
  return findCommonYamlMistake(error, text) ?? general;
}

/** Explains a syntax error if its cause is a common mistake. The explanation never quotes the text. */
export function findCommonYamlMistake(error: YAMLError, text: string): string | undefined {
  const [line = ''] = text.slice(text.lastIndexOf('\n', error.pos[0]) + 1).split('\n', 1);
  if (line.startsWith('```')) return 'a Markdown code fence is not part of YAML or JSON. Remove the lines with ```.';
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

interface FoundField {
  key: unknown;
  value: unknown;
}

/** Indexes each map. The library finds a key by linear search, which takes minutes for all keys of a large map. */
function createFieldFinder(parsed: Document.Parsed): (field: FieldPath) => FoundField & { exact: boolean } {
  const indexes = new Map<YAMLMap, ReadonlyMap<string, FoundField>>();
  const getIndex = (map: YAMLMap): ReadonlyMap<string, FoundField> => {
    const known = indexes.get(map);
    if (known) return known;
    const merges = map.items.filter(({ key }) => isMergeKey(key));
    const sources = merges.flatMap(({ value }) => (isSeq(value) ? value.items : value));
    const merged = sources.toReversed().flatMap((source) => (isMap(source) ? [...getIndex(source)] : []));
    const own = map.items.flatMap((pair) => (isScalar(pair.key) ? [[String(pair.key), pair] as const] : []));
    const index = new Map([...merged, ...own]);
    indexes.set(map, index);
    return index;
  };
  return (field) => {
    let found: FoundField = { key: parsed.contents, value: parsed.contents };
    for (const name of field) {
      const item = isSeq(found.value) ? found.value.items[Number(name)] : undefined;
      const next = isMap(found.value) ? getIndex(found.value).get(String(name)) : item && { key: item, value: item };
      if (!next) return { ...found, exact: false };
      const { key, value } = next as FoundField;
      found = { key, value: value ?? key };
    }
    return { ...found, exact: true };
  };
}

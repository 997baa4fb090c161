// YAML parsing with limits on time and memory, and printing that kubectl reads back unchanged.
import {
  Composer,
  CST,
  Document,
  isAlias,
  isCollection,
  isNode,
  isPair,
  isScalar,
  Lexer,
  Parser,
  Scalar,
  visit,
  type Alias,
  type LineCounter,
  type Node,
} from 'yaml';
import { formatBytes, MiB } from '../limits.ts';
import { formatCount } from '../text.ts';
import { errorAt, InputError, type Diagnostic, type SourceLocation } from './diagnostics.ts';

/** Limits on one YAML or JSON file. The largest allowed workflow is within all of them. */
export const parseLimits = {
  /** Lexer tokens, including punctuation and whitespace. The parser keeps about 400 bytes for each. */
  tokens: 600_000,
  documents: 10_000,
  /** Nesting of maps and lists. This limit makes it safe to recurse over a parsed value. */
  depth: 100,
  /** Items in one list. Schema validation allocates an issue for each invalid item. */
  items: 20_000,
  /** Aliases may add at most this many bytes, and at most `aliasFactor` times the size of the text. */
  aliasedBytes: 4 * MiB,
  aliasFactor: 100,
} as const;

/** The input exceeds `parseLimits`. Unlike after a syntax error, do not retry with a more lenient parser. */
export class ParseLimitError extends InputError {
  constructor(location: SourceLocation, message: string) {
    super([errorAt(location, message)]);
  }
}

export function tooDeepError(location: SourceLocation): ParseLimitError {
  return new ParseLimitError(location, `its data is nested past the limit of ${parseLimits.depth} levels. Flatten it.`);
}

export type OffsetLocator = (offset: number) => SourceLocation;

const MAX_WARNINGS = 50;
const MAX_INVALID_ESCAPES = 1000;

/** Yields each document once it is complete. Limits the library's lexer, parser and composer, which set no limits. */
export function* parseYaml(text: string, lines: LineCounter, locateOffset: OffsetLocator): Generator<Document.Parsed> {
  lines.addNewLine(0);
  checkTokens(text, locateOffset);
  // The library's duplicate-key check is quadratic, and does not name the key.
  const composer = new Composer({ merge: true, uniqueKeys: false, logLevel: 'error' });
  let documents = 0;
  let warnings = 0;
  for (const parsed of composer.compose(parseTokens(text, lines, locateOffset), true, text.length)) {
    if (++documents > parseLimits.documents) {
      const message = `the text is over the limit of ${formatCount(parseLimits.documents, 'document')} a file. Split it.`;
      throw new ParseLimitError(locateOffset(parsed.range[0]), message);
    }
    parsed.warnings = parsed.warnings.filter((warning) => {
      if (warnings === MAX_WARNINGS) warning.message = 'More warnings from here on are left out';
      return warnings++ <= MAX_WARNINGS;
    });
    yield parsed;
  }
}

/** Runs before parsing, because counting tokens needs no memory. */
function checkTokens(text: string, locateOffset: OffsetLocator): void {
  if (text.length <= parseLimits.tokens / 2) return;
  let tokens = 0;
  for (const lexeme of new Lexer().lex(text)) {
    if (lexeme === CST.SCALAR || ++tokens <= parseLimits.tokens) continue;
    const message = `the text is over the limit of ${formatCount(parseLimits.tokens, 'YAML token')} a file. Split it.`;
    throw new ParseLimitError({ path: locateOffset(0).path }, message);
  }
}

/** Stops at the first error token, because only the first error is reported. */
function* parseTokens(text: string, lines: LineCounter, locateOffset: OffsetLocator): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  const checkEscapes = createEscapeCheck(locateOffset);
  let previous = '';
  for (const lexeme of new Lexer().lex(text)) {
    // The lexer puts `CST.SCALAR` before a plain or block scalar, so any other leading quote opens a string.
    if (lexeme.startsWith('"') && previous !== CST.SCALAR) checkEscapes(lexeme, parser.offset);
    previous = lexeme;
    for (const token of parser.next(lexeme)) {
      yield token;
      if (token.type === 'error') return;
    }
    // Besides the open maps and lists, the stack holds the document and a scalar.
    if (parser.stack.length > parseLimits.depth + 2) throw tooDeepError(locateOffset(parser.offset));
  }
  yield* parser.end();
}

/**
 * The composer keeps an error object for each invalid escape, and one token can hold millions of them, so the token
 * limit does not bound their memory. This reports the first one as soon as there are too many.
 */
function createEscapeCheck(locateOffset: OffsetLocator): (source: string, offset: number) => void {
  let first: Diagnostic | undefined;
  let invalid = 0;
  return (source, offset) => {
    if (!source.includes('\\')) return;
    CST.resolveAsScalar({ type: 'double-quoted-scalar', source, offset, indent: 0 }, true, (at, _code, message) => {
      first ??= errorAt(locateOffset(at), `${message}. Double each backslash, or use single quotes.`);
      if (++invalid > MAX_INVALID_ESCAPES) throw new InputError([first]);
    });
  };
}

/** A node and its size with all aliases expanded. */
interface MeasuredNode {
  node: unknown;
  bytes: number;
  depth: number;
}

/** The size counted for each node besides its characters, so that empty values count too. */
const NODE_BYTES = 8;

/**
 * Replaces each alias with its target in one pass, and rejects a text that grows too much as a result. The library's
 * own guard misses cycles and alias bombs made of empty lists, and it searches the document for each alias.
 */
export class AliasExpander {
  readonly #locateOffset: OffsetLocator;
  readonly #maxBytes: number;
  /** `measured` is absent while the anchored node is still being visited. */
  readonly #anchors = new Map<string, { measured?: MeasuredNode }>();
  #addedBytes = 0;

  /** One instance serves all documents of a text, so they share one limit. */
  constructor(text: string, locateOffset: OffsetLocator) {
    this.#locateOffset = locateOffset;
    this.#maxBytes = Math.min(parseLimits.aliasedBytes, parseLimits.aliasFactor * text.length);
  }

  /** Returns the bytes that the document's aliases add. */
  expand(document: Document.Parsed): number {
    const before = this.#addedBytes;
    this.#anchors.clear();
    this.#measure(document.contents);
    return this.#addedBytes - before;
  }

  #measure(node: unknown): MeasuredNode {
    if (isAlias(node)) return this.#follow(node);
    if (isPair(node)) {
      const [key, value] = [this.#measure(node.key), this.#measure(node.value)];
      [node.key, node.value] = [key.node, value.node];
      return { node, bytes: key.bytes + value.bytes, depth: Math.max(key.depth, value.depth) };
    }
    if (!isNode(node)) return { node, bytes: NODE_BYTES, depth: 0 };
    const anchored: { measured?: MeasuredNode } = {};
    if (node.anchor) this.#anchors.set(node.anchor, anchored);
    return (anchored.measured = this.#measureContent(node));
  }

  #measureContent(node: Node): MeasuredNode {
    const measured = { node, bytes: NODE_BYTES + (isScalar(node) ? (node.source?.length ?? 0) : 0), depth: 0 };
    if (!isCollection(node)) return measured;
    const items: unknown[] = node.items;
    for (const [position, item] of items.entries()) {
      const inner = this.#measure(item);
      items[position] = inner.node;
      measured.bytes += inner.bytes;
      measured.depth = Math.max(measured.depth, inner.depth);
    }
    if (++measured.depth > parseLimits.depth) throw tooDeepError(this.#locate(node));
    return measured;
  }

  #follow(alias: Alias): MeasuredNode {
    const name = alias.source;
    const anchored = this.#anchors.get(name);
    if (!anchored) {
      const message = `YAML takes *${name} for an alias, and no &${name} comes before it. If it is text, put it in quotes.`;
      throw InputError.at(this.#locate(alias), message);
    }
    if (!anchored.measured) {
      const message = `the alias *${name} is inside the value that it names, so it would expand forever. Remove it.`;
      throw new ParseLimitError(this.#locate(alias), message);
    }
    this.#addedBytes += anchored.measured.bytes;
    if (this.#addedBytes <= this.#maxBytes) return anchored.measured;
    const limit = `${parseLimits.aliasFactor} times the text, and ${formatBytes(parseLimits.aliasedBytes)} at most`;
    throw new ParseLimitError(this.#locate(alias), `its aliases expand past the limit of ${limit}. Repeat less.`);
  }

  #locate(node: Node): SourceLocation {
    return this.#locateOffset(node.range?.[0] ?? 0);
  }
}

const YAML_11_BOOLEAN = /^(?:[yYnN]|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$/;
const YAML_11_NUMBER = /^[-+]?(?:0x[\da-f]+|0o[0-7]+|0b[01]+|(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?)$/i;

/** YAML 1.1 rejects these characters or reads them as line breaks, and the library does not escape them. */
const UNPRINTABLE = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** Whether kubectl, which uses YAML 1.1, would parse this unquoted text as a number or a boolean. */
export function kubectlNeedsQuotes(text: string): boolean {
  return YAML_11_BOOLEAN.test(text) || (!text.startsWith('_') && YAML_11_NUMBER.test(text.replaceAll('_', '')));
}

/** Prints one YAML document that both Skillwave and kubectl parse back to `value`. */
export function printManifest(value: unknown): string {
  const document = new Document(value, { compat: 'yaml-1.1', aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, scalar) {
      if (typeof scalar.value === 'string' && needsEscapes(scalar.value)) scalar.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return document
    .toString({ lineWidth: 0, doubleQuotedAsJSON: true })
    .replaceAll(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

function needsEscapes(text: string): boolean {
  // Parsers disagree about a block scalar that starts with whitespace.
  return kubectlNeedsQuotes(text) || text === '<<' || /^\s/.test(text) || text.search(UNPRINTABLE) >= 0;
}

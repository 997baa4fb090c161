import { Composer, CST, Document, isAlias, isCollection, isNode, isPair, isScalar, Lexer, Parser, Scalar, visit, } from 'yaml';
import { formatBytes, MiB } from '../limits.ts';
import { formatCount } from '../text.ts';
import { errorAt, InputError } from './diagnostics.ts';
/** What one file of YAML or JSON may hold. The largest workflow is within each. */
export const parseLimits = {
    /** Words, marks and gaps. The parser keeps about 400 bytes for each. */
    tokens: 600000,
    documents: 10000,
    /** Maps and lists inside each other. Whatever reads a value may then recurse. */
    depth: 100,
    /** In one list. A schema's check describes each item that is wrong, which takes memory. */
    items: 20000,
    /** What aliases may add: no more than this, and no more than `aliasFactor` times the text. */
    aliasedBytes: 4 * MiB,
    aliasFactor: 100,
};
/** Input that is too much to read. Unlike a slip of syntax, no lenient reading may go on from it. */
export class ParseLimitError extends InputError {
    constructor(location, message) {
        super([errorAt(location, message)]);
    }
}
export function tooDeepError(location) {
    return new ParseLimitError(location, `its data is nested past the limit of ${parseLimits.depth} levels. Flatten it.`);
}
/** Of errors, and of warnings. Each costs the library a stack trace. */
const MAX_WARNINGS = 50;
/** The library's own stages, with a bound on each, as it has none. A document comes as soon as it is whole. */
export function* parseYaml(text, lines, locateOffset) {
    lines.addNewLine(0);
    checkTokens(text, locateOffset);
    // The library's check for repeated keys is quadratic, and does not name the key.
    const composer = new Composer({ merge: true, uniqueKeys: false, logLevel: 'error' });
    keepFewFaults(composer);
    let documents = 0;
    for (const parsed of composer.compose(parseTokens(text, lines, locateOffset), true, text.length)) {
        if (++documents > parseLimits.documents) {
            const limit = formatCount(parseLimits.documents, 'document');
            throw new ParseLimitError(locateOffset(parsed.range[0]), `the text is over the limit of ${limit} a file. Split it.`);
        }
        yield parsed;
    }
}
/** Counting holds nothing in memory, so it comes first. */
function checkTokens(text, locateOffset) {
    if (text.length <= parseLimits.tokens / 2)
        return;
    let tokens = 0;
    for (const lexeme of new Lexer().lex(text)) {
        if (lexeme === CST.SCALAR || ++tokens <= parseLimits.tokens)
            continue;
        const limit = formatCount(parseLimits.tokens, 'YAML token');
        throw new ParseLimitError({ path: locateOffset(0).path }, `the text is over the limit of ${limit} a file. Split it.`);
    }
}
/** It ends at the first token that is an error, as only that one is reported. */
function* parseTokens(text, lines, locateOffset) {
    const parser = new Parser(lines.addNewLine);
    for (const lexeme of new Lexer().lex(text)) {
        for (const token of parser.next(lexeme)) {
            yield token;
            if (token.type === 'error')
                return;
        }
        // Besides the open maps and lists, the stack has the document and a scalar.
        if (parser.stack.length > parseLimits.depth + 2)
            throw tooDeepError(locateOffset(parser.offset));
    }
    yield* parser.end();
}
function keepFewFaults(composer) {
    const report = Reflect.get(composer, 'onError');
    const seen = { errors: 0, warnings: 0 };
    const onError = (source, code, message, isWarning) => {
        const nth = ++seen[isWarning ? 'warnings' : 'errors'];
        if (nth <= MAX_WARNINGS)
            report(source, code, message, isWarning);
        else if (isWarning && nth === MAX_WARNINGS + 1)
            report(source, code, 'More warnings from here on are left out', true);
    };
    Reflect.set(composer, 'onError', onError);
}
/** What a value weighs besides its characters, so that empty ones count too. */
const NODE_BYTES = 8;
/**
 * Puts each alias's target in its place, in one pass, and refuses a text that grows too much by that.
 * The library's own guard misses bombs of empty lists and loops, and it searches the document for each alias.
 */
export class AliasExpander {
    #locateOffset;
    #maxBytes;
    /** Without a measure while the anchored node is still open. */
    #anchors = new Map();
    #addedBytes = 0;
    /** One serves all the documents of a text, which share its allowance. */
    constructor(text, locateOffset) {
        this.#locateOffset = locateOffset;
        this.#maxBytes = Math.min(parseLimits.aliasedBytes, parseLimits.aliasFactor * text.length);
    }
    /** Gives the bytes that the document's aliases add. */
    expand(document) {
        const before = this.#addedBytes;
        this.#anchors.clear();
        this.#measure(document.contents);
        return this.#addedBytes - before;
    }
    #measure(node) {
        if (isAlias(node))
            return this.#follow(node);
        if (isPair(node)) {
            const [key, value] = [this.#measure(node.key), this.#measure(node.value)];
            [node.key, node.value] = [key.node, value.node];
            return { node, bytes: key.bytes + value.bytes, depth: Math.max(key.depth, value.depth) };
        }
        if (!isNode(node))
            return { node, bytes: NODE_BYTES, depth: 0 };
        const anchored = {};
        if (node.anchor)
            this.#anchors.set(node.anchor, anchored);
        return (anchored.measured = this.#measureContent(node));
    }
    #measureContent(node) {
        const measured = { node, bytes: NODE_BYTES + (isScalar(node) ? (node.source?.length ?? 0) : 0), depth: 0 };
        if (!isCollection(node))
            return measured;
        const items = node.items;
        for (const [position, item] of items.entries()) {
            const inner = this.#measure(item);
            items[position] = inner.node;
            measured.bytes += inner.bytes;
            measured.depth = Math.max(measured.depth, inner.depth);
        }
        if (++measured.depth > parseLimits.depth)
            throw tooDeepError(this.#locate(node));
        return measured;
    }
    #follow(alias) {
        const name = alias.source;
        const anchored = this.#anchors.get(name);
        if (!anchored) {
            const message = `YAML takes *${name} for an alias, and no &${name} comes before it. If it is text, put it in quotes.`;
            throw new InputError([errorAt(this.#locate(alias), message)]);
        }
        if (!anchored.measured) {
            const message = `the alias *${name} is inside the value that it names, so that has no end. Remove it.`;
            throw new ParseLimitError(this.#locate(alias), message);
        }
        this.#addedBytes += anchored.measured.bytes;
        if (this.#addedBytes <= this.#maxBytes)
            return anchored.measured;
        const limit = `${parseLimits.aliasFactor} times the text, and ${formatBytes(parseLimits.aliasedBytes)} at most`;
        throw new ParseLimitError(this.#locate(alias), `its aliases expand past the limit of ${limit}. Repeat less.`);
    }
    #locate(node) {
        return this.#locateOffset(node.range?.[0] ?? 0);
    }
}
const YAML_11_BOOLEAN = /^(?:[yYnN]|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$/;
const YAML_11_NUMBER = /^[-+]?(?:0x[\da-f]+|0o[0-7]+|0b[01]+|(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?)$/i;
/** YAML 1.1 takes these for line breaks or refuses them, and the library writes them as they are. */
const UNPRINTABLE = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;
/** Whether kubectl, which reads YAML 1.1, takes these characters for a number or a truth value unless they are quoted. */
export function kubectlNeedsQuotes(text) {
    return YAML_11_BOOLEAN.test(text) || (!text.startsWith('_') && YAML_11_NUMBER.test(text.replaceAll('_', '')));
}
/** One YAML document that Skillwave and kubectl both read back as `value`. */
export function printManifest(value) {
    const document = new Document(value, { compat: 'yaml-1.1', aliasDuplicateObjects: false });
    visit(document, {
        Scalar(_, scalar) {
            if (typeof scalar.value === 'string' && needsEscapes(scalar.value))
                scalar.type = Scalar.QUOTE_DOUBLE;
        },
    });
    return document
        .toString({ lineWidth: 0, doubleQuotedAsJSON: true })
        .replaceAll(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
function needsEscapes(text) {
    // Readers disagree about a block that starts with white space.
    return kubectlNeedsQuotes(text) || text === '<<' || /^\s/.test(text) || text.search(UNPRINTABLE) >= 0;
}

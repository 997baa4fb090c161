import { isAlias, isCollection, isNode, isPair, isScalar } from 'yaml';
import type { Alias, Document, Node } from 'yaml';
import { formatBytes } from '../limits.ts';
import { bounds, PastBound, tooDeep } from './bounds.ts';
import type { PlaceAt } from './parse.ts';
import { errorAt, InputError } from './problem.ts';
import type { Place } from './problem.ts';

/** A node with every alias in it written out. */
interface Measured {
  node: unknown;
  bytes: number;
  depth: number;
}

/** What a value weighs besides its characters, so that empty ones count too. */
const NODE_BYTES = 8;

/**
 * Puts each alias's target in its place, in one pass, and refuses a text that grows too much by that.
 * The library's own guard misses bombs of empty lists and loops, and it searches the document for each alias.
 */
export class Aliases {
  readonly #placeAt: PlaceAt;
  readonly #most: number;
  /** Without a measure while the anchored node is still open. */
  readonly #anchors = new Map<string, { measured?: Measured }>();
  #added = 0;

  /** One serves all the documents of a text, which share its allowance. */
  constructor(text: string, placeAt: PlaceAt) {
    this.#placeAt = placeAt;
    this.#most = Math.min(bounds.aliasedBytes, bounds.aliasFactor * text.length);
  }

  /** Gives the bytes that the document's aliases add. */
  expand(document: Document.Parsed): number {
    const before = this.#added;
    this.#anchors.clear();
    this.#measure(document.contents);
    return this.#added - before;
  }

  #measure(node: unknown): Measured {
    if (isAlias(node)) return this.#follow(node);
    if (isPair(node)) {
      const [key, value] = [this.#measure(node.key), this.#measure(node.value)];
      [node.key, node.value] = [key.node, value.node];
      return { node, bytes: key.bytes + value.bytes, depth: Math.max(key.depth, value.depth) };
    }
    if (!isNode(node)) return { node, bytes: NODE_BYTES, depth: 0 };
    const anchored: { measured?: Measured } = {};
    if (node.anchor) this.#anchors.set(node.anchor, anchored);
    return (anchored.measured = this.#measureContent(node));
  }

  #measureContent(node: Node): Measured {
    const measured = { node, bytes: NODE_BYTES + (isScalar(node) ? (node.source?.length ?? 0) : 0), depth: 0 };
    if (!isCollection(node)) return measured;
    const items: unknown[] = node.items;
    for (const [position, item] of items.entries()) {
      const inner = this.#measure(item);
      items[position] = inner.node;
      measured.bytes += inner.bytes;
      measured.depth = Math.max(measured.depth, inner.depth);
    }
    if (++measured.depth > bounds.depth) throw tooDeep(this.#placeOf(node));
    return measured;
  }

  #follow(alias: Alias): Measured {
    const name = alias.source;
    const anchored = this.#anchors.get(name);
    if (!anchored) {
      const message = `YAML takes *${name} for an alias, and no &${name} comes before it. If it is text, put it in quotes.`;
      throw new InputError([errorAt(this.#placeOf(alias), message)]);
    }
    if (!anchored.measured) {
      const message = `the alias *${name} is inside the value that it names, so that has no end. Remove it.`;
      throw new PastBound(this.#placeOf(alias), message);
    }
    this.#added += anchored.measured.bytes;
    if (this.#added <= this.#most) return anchored.measured;
    const limit = `${bounds.aliasFactor} times the text, and ${formatBytes(bounds.aliasedBytes)} at most`;
    throw new PastBound(this.#placeOf(alias), `its aliases expand past the limit of ${limit}. Repeat less.`);
  }

  #placeOf(node: Node): Place {
    return this.#placeAt(node.range?.[0] ?? 0);
  }
}

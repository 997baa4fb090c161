import { createHash } from 'node:crypto';

/** A deterministic random source: a 32-bit xorshift whose initial state is the seed's hash. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = createHash('sha256').update(String(seed)).digest().readInt32BE() || 1;
  }

  chance(probability: number) {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return this.#fraction() < probability;
  }

  /** Returns an integer in the inclusive range. */
  between(min: number, max: number) {
    this.chance(0);
    return min + Math.floor(this.#fraction() * (max - min + 1));
  }

  pick<T>(items: readonly T[]): T | undefined {
    return items[this.between(0, items.length - 1)];
  }

  #fraction() {
    return (this.#state >>> 0) / 2 ** 32;
  }
}

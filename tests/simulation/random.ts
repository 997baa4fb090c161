import { createHash } from 'node:crypto';

/** The same numbers for the same seed: a 32-bit xorshift, started from the seed's hash. */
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

  /** Both ends included. */
  between(least: number, most: number) {
    this.chance(0);
    return least + Math.floor(this.#fraction() * (most - least + 1));
  }

  pick<T>(items: readonly T[]): T | undefined {
    return items[this.between(0, items.length - 1)];
  }

  #fraction() {
    return (this.#state >>> 0) / 2 ** 32;
  }
}

import { truncate } from '../../core/input/text.ts';

/** The value of labels that found no slot. No namespace or template can have this name. */
const OTHER = '_other';

/** A slot that has been unused for this long may be given away. */
export const IDLE_MS = 86_400_000;
const LONGEST_VALUE = 253;

export type Labels = Record<string, string>;

export interface SlotOptions {
  limit: number;
  /** Puts the labels' series at zero, so that `increase` sees their first event. */
  open(labels: Labels): void;
  close(labels: Labels): void;
  overflowed(): void;
}

/** Bounds the series of labels whose values users choose. */
export class Slots {
  readonly #options: SlotOptions;
  /** The longest unused first. */
  readonly #taken = new Map<string, { labels: Labels; usedAt: number }>();
  #other?: Labels;

  constructor(options: SlotOptions) {
    this.#options = options;
  }

  /** The labels to count under: these, or `OTHER` for each where no slot is free. */
  take(wanted: Labels, now: number): Labels {
    const labels = mapValues(wanted, (value) => truncate(value, LONGEST_VALUE));
    const key = JSON.stringify(labels);
    if (!this.#taken.delete(key)) {
      if (!this.#makeRoom(now)) return this.#overflow(labels);
      this.#options.open(labels);
    }
    this.#taken.set(key, { labels, usedAt: now });
    return labels;
  }

  #makeRoom(now: number): boolean {
    if (this.#taken.size < this.#options.limit) return true;
    const [oldest] = this.#taken;
    if (!oldest || now - oldest[1].usedAt < IDLE_MS) return false;
    this.#options.close(oldest[1].labels);
    return this.#taken.delete(oldest[0]);
  }

  #overflow(labels: Labels): Labels {
    this.#options.overflowed();
    if (!this.#other) this.#options.open((this.#other = mapValues(labels, () => OTHER)));
    return this.#other;
  }
}

function mapValues(labels: Labels, change: (value: string) => string): Labels {
  return Object.fromEntries(Object.entries(labels).map(([name, value]) => [name, change(value)]));
}

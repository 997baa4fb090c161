import { formatField } from '../input/document.ts';
import type { FieldPath } from '../input/document.ts';
import { didYouMean, errorAt, InputError, isError, warningAt } from '../input/problem.ts';
import type { Place, Problem } from '../input/problem.ts';
import { count } from '../input/text.ts';

export type PlaceOf = (field: FieldPath, part?: 'key' | 'value') => Place;

/** Finding a line or a near name can cost a pass over the input, so only as many as anyone reads get them. */
const DETAILED = 50;

/** Gathers what is wrong with one document, so that a user sees all of it at once and each thing once. */
export class Findings {
  readonly #placeOf: PlaceOf;
  readonly #seen = new Set<string>();
  readonly #errors: Problem[] = [];
  readonly #warnings: Problem[] = [];
  #unlisted = 0;

  constructor(placeOf: PlaceOf) {
    this.#placeOf = placeOf;
  }

  get hasErrors(): boolean {
    return this.#errors.length > 0;
  }

  /** Whether there are more errors than anyone reads, so that a costly check may stop. */
  get isFull(): boolean {
    return this.#errors.length >= DETAILED;
  }

  error(field: FieldPath, message: string, part?: 'key'): void {
    if (this.#isRepeated(field, message)) return;
    const place = this.#errors.length < DETAILED ? this.#placeOf(field, part) : { path: formatField(field) };
    this.#errors.push(errorAt(place, message));
  }

  warn(field: FieldPath, message: string, part?: 'key'): void {
    if (this.#isRepeated(field, message)) return;
    if (this.#warnings.length < DETAILED) this.#warnings.push(warningAt(this.#placeOf(field, part), message));
    else this.#unlisted += 1;
  }

  /** Takes problems that have their places already. */
  add(problems: readonly Problem[]): void {
    for (const problem of problems) (isError(problem) ? this.#errors : this.#warnings).push(problem);
  }

  /** `didYouMean`, for an error that is about to be added. */
  suggest(name: string, candidates: Iterable<string>): string {
    return this.isFull ? '' : didYouMean(name, candidates);
  }

  /** Throws an `InputError` if there is any error, and gives the warnings otherwise. */
  settle(): Problem[] {
    if (this.#errors.length > 0) throw new InputError(this.#errors);
    if (this.#unlisted === 0) return [...this.#warnings];
    const { path } = this.#placeOf([]);
    return [...this.#warnings, warningAt({ path }, `…and ${count(this.#unlisted, 'more warning')}.`)];
  }

  #isRepeated(field: FieldPath, message: string): boolean {
    return this.#seen.size === this.#seen.add(`${formatField(field)} ${message}`).size;
  }
}

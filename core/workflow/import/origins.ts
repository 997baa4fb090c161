import { formatField } from '../../input/document.ts';
import type { FieldPath, InputDocument } from '../../input/document.ts';
import type { PlaceOf } from '../findings.ts';

/** The way back from the fields of an imported spec to the document, so that a later error points at what was typed. */
export class Origins {
  readonly #document: InputDocument;
  readonly #byField = new Map<string, FieldPath>();

  constructor(document: InputDocument) {
    this.#document = document;
  }

  /** What lies below `inSpec` lies below `inDocument`, under the same key unless `renamed` has another. */
  add(inSpec: FieldPath, inDocument: FieldPath, renamed: Record<string, string> = {}): this {
    this.#byField.set(formatField(inSpec), inDocument);
    for (const [key, original] of Object.entries(renamed)) this.add([...inSpec, key], [...inDocument, original]);
    return this;
  }

  readonly placeOf: PlaceOf = (field, part) => {
    for (let length = field.length; length > 0; length -= 1) {
      const origin = this.#byField.get(formatField(field.slice(0, length)));
      if (origin) return this.#document.placeOf([...origin, ...field.slice(length)], part);
    }
    return this.#document.placeOf([]);
  };
}

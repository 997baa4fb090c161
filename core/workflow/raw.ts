import type { FieldPath } from '../input/document.ts';
import { isFields } from '../input/fields.ts';
import { InputError } from '../input/problem.ts';
import { formatBytes, limits } from '../limits.ts';

/** The items of a list with their positions, or the fields of a map with their names. */
export function childrenOf(value: unknown): [FieldPath[number], unknown][] {
  if (Array.isArray(value)) return [...value.entries()];
  return isFields(value) ? Object.entries(value) : [];
}

export function tooLarge(path: string): InputError {
  const limit = formatBytes(limits.workflowBytes);
  return InputError.at(path, `is over the limit of ${limit} a workflow. Move long text into a skill, or split it.`);
}

/** Refuses data that has passed the limit only now that its aliases are expanded. It stops there, even in a loop. */
export function checkSize(value: unknown, path: string): void {
  const pending = [value];
  let bytes = 0;
  while (pending.length > 0) {
    const next = pending.pop();
    if (typeof next === 'string') bytes += Buffer.byteLength(next);
    for (const [key, child] of childrenOf(next)) {
      bytes += typeof key === 'string' ? key.length + 1 : 1;
      pending.push(child);
    }
    if (bytes > limits.workflowBytes) throw tooLarge(path);
  }
}

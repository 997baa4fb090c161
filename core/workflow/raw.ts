import { bounds, tooDeep } from '../input/bounds.ts';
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

/** Refuses data that is past a limit with its aliases expanded, or that no YAML reader has seen. It stops there. */
export function checkSize(root: unknown, path: string): void {
  let bytes = 0;
  const measure = (value: unknown, depth: number): void => {
    if (depth > bounds.depth) throw tooDeep({ path });
    if (typeof value === 'string') bytes += Buffer.byteLength(value);
    if (bytes > limits.workflowBytes) throw tooLarge(path);
    for (const [key, child] of childrenOf(value)) {
      bytes += typeof key === 'string' ? key.length + 1 : 1;
      measure(child, depth + 1);
    }
  };
  measure(root, 0);
}

export type Fields = Record<string, unknown>;

/** Whether data that no schema has seen yet is a map. */
export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

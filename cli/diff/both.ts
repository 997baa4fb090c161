import type { Both } from './comparison.ts';

export type Side = keyof Both<unknown>;

export const SIDES = ['before', 'after'] as const;

export function inBoth<T extends object>(both: Both<T | null | undefined>): both is Both<T> {
  return Boolean(both.before && both.after);
}

export function mapBoth<T, U>({ before, after }: Both<T>, make: (value: T, side: Side) => U): Both<U> {
  return { before: make(before, 'before'), after: make(after, 'after') };
}

export async function readBoth<T, U>(both: Both<T>, read: (value: T, side: Side) => Promise<U>): Promise<Both<U>> {
  const [before, after] = await Promise.all([read(both.before, 'before'), read(both.after, 'after')]);
  return { before, after };
}

// Operations on maps and lists that Node.js 20 does not have built in.

/** Returns the key's value. If there is none, it is created and stored first. */
export function getOrCreate<K, V>(map: Map<K, V>, key: K, create: (key: K) => NoInfer<V>): V {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = create(key)));
  return value;
}

/** Like `Map.groupBy`. No group is empty. */
export function groupBy<T, K>(items: Iterable<T>, getKey: (item: T) => K): Map<K, [T, ...T[]]> {
  const groups = new Map<K, T[]>();
  for (const item of items) getOrCreate(groups, getKey(item), () => []).push(item);
  return groups as Map<K, [T, ...T[]]>;
}

export function sumBy<T>(items: Iterable<T>, getValue: (item: T) => number): number {
  return [...items].reduce((sum, item) => sum + getValue(item), 0);
}

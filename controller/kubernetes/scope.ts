/** Something that lists and then watches, in one namespace or in all. */
export interface Watcher {
  start(signal: AbortSignal, namespace?: string, forbidden?: () => void): Promise<void>;
}

/** No namespace stands for all. */
export const isInScope = (namespaces: readonly string[], namespace: string): boolean =>
  namespaces.length === 0 || namespaces.includes(namespace);

/**
 * Starts the watchers in each namespace, a stage once the one before it has listed there. It does not wait for a
 * namespace that is forbidden, as a deleted one is: that joins when it is allowed, and holds up no other.
 */
export async function startInScope(
  namespaces: readonly string[],
  stages: Watcher[][],
  signal: AbortSignal,
): Promise<void> {
  const start = async (namespace?: string, forbidden?: () => void): Promise<void> => {
    for (const stage of stages) await Promise.all(stage.map((each) => each.start(signal, namespace, forbidden)));
  };
  if (namespaces.length === 0) return start();
  await Promise.all(
    [...new Set(namespaces)].map((each) => new Promise<void>((settled) => void start(each, settled).then(settled))),
  );
}

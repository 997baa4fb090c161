import type { PrunableStore } from '../../engine/store.ts';

/** An in-memory store that exposes its contents. `created` is called with each record as it is committed. */
export function memoryStore(created: (record: string, blobs: Map<string, Uint8Array>) => void = () => {}) {
  const records: string[] = [];
  const held = new Map<string, Uint8Array>();
  let archive: string | undefined;
  const store: PrunableStore = {
    async create(sequence, record) {
      if (sequence === 0) return archive === undefined ? ((archive = record), 'created') : 'exists';
      if (records[sequence - 1] !== undefined) return 'exists';
      records[sequence - 1] = record;
      created(record, held);
      return 'created';
    },
    read: async (sequence) => (sequence === 0 ? archive : records[sequence - 1]),
    list: async () => [archive, ...records].filter((record) => record !== undefined),
    async prune(through, kept) {
      records.fill(undefined as never, 0, through);
      for (const name of held.keys()) if (!kept.has(name)) held.delete(name);
    },
    blobs: {
      put: async (name, bytes) => void held.set(name, bytes),
      get: async (name) => held.get(name),
    },
  };
  return { ...store, records, held };
}

export type MemoryStore = ReturnType<typeof memoryStore>;

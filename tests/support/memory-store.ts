import type { Store } from '../../controller/store/store.ts';

/** A store that shows what it holds. `created` is told of each record at the moment it is committed. */
export function memoryStore(created: (record: string) => void = () => {}) {
  const records: string[] = [];
  const held = new Map<string, Uint8Array>();
  const store: Store = {
    async create(sequence, record) {
      if (records[sequence - 1] !== undefined) return 'exists';
      records[sequence - 1] = record;
      created(record);
      return 'created';
    },
    read: async (sequence) => records[sequence - 1],
    list: async () => records.filter(Boolean),
    blobs: {
      put: async (name, bytes) => void held.set(name, bytes),
      get: async (name) => held.get(name),
    },
  };
  return { ...store, records, held };
}

export type MemoryStore = ReturnType<typeof memoryStore>;

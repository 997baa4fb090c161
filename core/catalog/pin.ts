import { z } from 'zod';

/** How a run's log names its snapshot of the catalog. It holds ids and digests, never content. */
export const catalogPinSchema = z.object({
  digest: z.string(),
  /** The snapshot's parts, each named by its content. */
  parts: z.array(z.string()),
  /** Positions in `parts` of what every step needs: the index of the entries. */
  common: z.array(z.int()),
  /** Positions in `parts` of every skill's body, which is all that routing and planning need. */
  bodies: z.array(z.int()),
  /** For each skill's id, the positions in `parts` of its body and of every file that it may read. */
  bySkill: z.array(z.tuple([z.string(), z.array(z.int())])),
  /** For each skill's id, its version: the start of its digest. */
  versions: z.array(z.tuple([z.string(), z.string()])).optional(),
});

export type CatalogPin = z.infer<typeof catalogPinSchema>;

/** What a run pins: the pin, and the bytes of each part that it names. */
export interface CatalogSnapshot {
  pin: CatalogPin;
  parts: ReadonlyMap<string, Uint8Array>;
}

/** The parts that a worker must have, to use these skills or to read every body. */
export function listRequiredParts(pin: CatalogPin, skills: readonly string[] | 'bodies'): string[] {
  const wanted = new Set(skills === 'bodies' ? [] : skills);
  const own = skills === 'bodies' ? pin.bodies : pin.bySkill.flatMap(([id, at]) => (wanted.has(id) ? at : []));
  const positions = new Set([...pin.common, ...own]);
  return pin.parts.filter((_, position) => positions.has(position));
}

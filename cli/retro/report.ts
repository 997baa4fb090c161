import type { CatalogPatch, Placed } from '../../core/retro/patch/patch.ts';
import type { Findings } from '../../core/retro/retro.ts';

/** All that `retro` has to say. */
export interface Report extends Findings {
  /** With a catalog, only those that it lacks. */
  proposals: Placed[];
  /** How many runs were left out for their age alone. */
  older: number;
  patch?: CatalogPatch;
  warnings: string[];
}

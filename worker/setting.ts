import type { Catalog } from '../core/catalog/catalog.ts';
import type { Attempt } from './attempt.ts';
import type { AgentKeys } from './mask/agent-keys.ts';
import type { Mask } from './mask/mask.ts';
import type { Model } from './models/model.ts';

/** What the work of an agent or a script is done with. */
export interface Setting {
  attempt: Attempt;
  catalog: Catalog;
  mask: Mask;
  keys: AgentKeys;
  /** Becomes `Result.services`. Whatever connects to a server adds to it. */
  services: Record<string, string>;
  /** The model of any agent of the catalog, with its fallbacks. It is the same one for the whole attempt. */
  openAgent(id: string): Promise<Model>;
}

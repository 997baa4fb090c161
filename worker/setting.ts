import type { Catalog } from '../core/catalog/catalog.ts';
import type { Attempt } from './attempt.ts';
import type { AgentKeys } from './mask/agent-keys.ts';
import type { Mask } from './mask/mask.ts';

/** What the work of an agent or a script is done with. */
export interface Setting {
  attempt: Attempt;
  catalog: Catalog;
  mask: Mask;
  keys: AgentKeys;
}

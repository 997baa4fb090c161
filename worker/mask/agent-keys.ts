import type { Catalog } from '../../core/catalog/catalog.ts';
import type { Environment } from '../../core/environment.ts';
import { KEY_VARIABLES } from '../models/endpoint.ts';
import { isPlaceholder } from './classify.ts';

/** The keys of the models, which nothing that a model can execute may be given. */
export class AgentKeys {
  readonly #variables: ReadonlySet<string>;
  /** By variable. A placeholder, such as `EMPTY`, is not among them. */
  readonly #values: ReadonlyMap<string, string>;

  constructor(catalog: Pick<Catalog, 'agents'>, env: Environment) {
    const named = [...catalog.agents.values()].flatMap(({ apiKeyEnv }) => apiKeyEnv ?? []);
    this.#variables = new Set([...KEY_VARIABLES, ...named]);
    const set = Object.entries(env).map(([name, value = '']) => [name, value.trim()] as const);
    this.#values = new Map(set.filter(([name, value]) => this.#variables.has(name) && !isPlaceholder(value)));
  }

  values(): Iterable<string> {
    return this.#values.values();
  }

  isVariable(name: string): boolean {
    return this.#variables.has(name);
  }

  /** The variable whose key is in this text, under whatever name the text goes. */
  foundIn(text: string): string | undefined {
    return [...this.#values].find(([, key]) => text.includes(key))?.[0];
  }
}

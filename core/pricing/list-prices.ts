// The price library is a megabyte of data, so workers must not import this file. A run's prices are pinned in its
// snapshot.
import { calcPrice, findProvider, type ModelPrice, type PriceCalculation, type Provider } from '@pydantic/genai-prices';
import { resolveModelName, resolveProvider, type Agent, type Price } from '../catalog/agent.ts';
import { computeMaxCost, FREE_PRICE } from './cost.ts';

const HALF_HOUR_MS = 1_800_000;

/** Fills in the model's list price and context window, unless the agent sets them. Reads only bundled data. */
export function withListPrice<T extends Agent>(agent: T, now = new Date()): T {
  if (agent.type === 'echo') return { ...agent, price: agent.price ?? FREE_PRICE };
  const listed = findListing(agent, now);
  const price = agent.price ?? listed?.price;
  const contextWindow = agent.contextWindow ?? listed?.contextWindow;
  return { ...agent, ...(price && { price }), ...(contextWindow && { contextWindow }) };
}

function findListing(agent: Agent, now: Date): Pick<Agent, 'price' | 'contextWindow'> | undefined {
  const { provider, model } = findListedProvider(agent);
  const at = (halfHours: number): PriceCalculation | null =>
    provider ? calcPrice({}, model, { provider, timestamp: new Date(now.getTime() + halfHours * HALF_HOUR_MS) }) : null;
  const listed = at(0);
  if (!listed) return undefined;
  // A run pins one price. If it varies with the time of day, use the highest, so that budgets hold.
  const { prices, context_window: contextWindow } = listed.model;
  const varies = Array.isArray(prices) && prices.some(({ constraint }) => constraint?.type === 'time_of_date');
  const day = Array.from({ length: varies ? 48 : 1 }, (_, index) => toPrice((at(index) ?? listed).model_price) ?? []);
  const [price] = day.flat().toSorted((a, b) => computeMaxCost(b, 1, 1) - computeMaxCost(a, 1, 1));
  return { price, contextWindow };
}

/** A base URL that the price library does not know is assumed to be a gateway to the type's own provider. */
function findListedProvider(agent: Agent): { provider?: Provider; model: string } {
  const [type, model] = [resolveProvider(agent), resolveModelName(agent)];
  const [, name, host] = (type === 'huggingface' && /^(.+):([\w-]+)$/.exec(model)) || [];
  if (name) return { provider: findProvider({ providerApiUrl: `https://router.huggingface.co/${host}` }), model: name };
  const byAddress = agent.baseUrl ? findProvider({ providerApiUrl: agent.baseUrl }) : undefined;
  const byType = type === 'openai' || type === 'anthropic' ? findProvider({ providerId: type }) : undefined;
  return { provider: byAddress ?? byType, model };
}

/** Returns undefined for a model that is not billed purely by tokens. */
function toPrice(listed: ModelPrice): Price | undefined {
  if (Object.keys(listed).length === 0) return FREE_PRICE;
  if (listed.input_mtok === undefined || listed.output_mtok === undefined || listed.requests_kcount) return undefined;
  const ratesAbove = (tokens: number): Price => {
    const rate = (key: string): number | undefined => {
      const value = listed[key];
      if (typeof value !== 'object') return value;
      const highestFirst = value.tiers.toSorted((a, b) => b.start - a.start);
      return highestFirst.find(({ start }) => start <= tokens)?.price ?? value.base;
    };
    const [cachedInput, cacheWrite] = [rate('cache_read_mtok'), rate('cache_write_mtok')];
    return {
      input: rate('input_mtok') ?? 0,
      output: rate('output_mtok') ?? 0,
      ...(cachedInput !== undefined && { cachedInput }),
      ...(cacheWrite !== undefined && { cacheWrite }),
    };
  };
  const starts = Object.values(listed).flatMap((value) => (typeof value === 'object' ? value.tiers : []));
  const tiers = [...new Set(starts.map(({ start }) => start))].map((above) => ({ above, ...ratesAbove(above) }));
  return { ...ratesAbove(0), ...(tiers.length > 0 && { tiers }) };
}

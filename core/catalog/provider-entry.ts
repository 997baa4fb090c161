import { z } from 'zod';
import type { FieldPath, InputDocument } from '../input/document.ts';
import { isFields } from '../input/fields.ts';
import { errorAt } from '../input/problem.ts';
import type { Problem } from '../input/problem.ts';
import { parseShape } from '../input/shape.ts';
import { agentSchema, misfitsOf, providerOf } from './agent.ts';
import type { Provider } from './agent.ts';
import type { CatalogAgent } from './catalog.ts';
import { documentAt, idField, notLoaded, problemsOf, proseField, unknownFields } from './load/fields.ts';

const text = z.string().optional();

const entrySchema = z.object({
  ...agentSchema.shape,
  id: idField,
  type: z.preprocess((type) => (typeof type === 'string' ? type.trim().toLowerCase() : type), agentSchema.shape.type),
  planner_hint: proseField,
  base_url: text,
  openai_base_url: text,
  anthropic_base_url: text,
  huggingface_base_url: text,
  vllm_base_url: text,
  jetstream_base_url: text,
  ollama_host: text,
  selfcontained: z.unknown().optional(),
});

type ProviderEntry = z.infer<typeof entrySchema>;
type UrlKey = Extract<keyof ProviderEntry, `${string}base_url` | 'ollama_host'>;

/** Where each type takes its address from, the first that is set. */
const URL_KEYS: Record<Provider, UrlKey[]> = {
  openai: ['openai_base_url'],
  anthropic: ['anthropic_base_url'],
  ollama: ['ollama_host'],
  huggingface: ['huggingface_base_url'],
  vllm: ['vllm_base_url', 'base_url'],
  jetstream: ['jetstream_base_url', 'base_url'],
  echo: [],
  command: [],
};

/** About the machine that serves the model, or CrewAI's logging. `allow_delegation` is for the workflow to judge. */
const WITHOUT_EFFECT = ['hardware', 'min_vram_gb', 'verbose', 'allow_delegation'];

const UNSUPPORTED = new Map([
  ['provider_class', 'names a Python class, which Skillwave does not run. Remove it, and give a type.'],
]);

/** Reads one provider entry of agentic-orchestration, which may also use the fields of a Workflow's agent. */
export function readProviderEntry(
  document: InputDocument,
  field: FieldPath,
): { agent?: CatalogAgent; problems: Problem[] } {
  const entry = withoutBlanks(documentAt(document, field));
  const fields = isFields(entry.value) ? entry.value : {};
  const refused = [...UNSUPPORTED]
    .filter(([key]) => Object.hasOwn(fields, key))
    .map(([key, why]) => errorAt(entry.placeOf([key], 'key'), `${key} ${why}`));
  if (refused.length > 0) return { problems: notLoaded('agent', fields.id, refused) };
  try {
    const agent = toAgent(parseShape(entry, entrySchema).value);
    const misfits = misfitsOf(agent).map(({ field: key, message }) => errorAt(entry.placeOf([key], 'key'), message));
    if (misfits.length > 0) return { problems: notLoaded('agent', agent.id, misfits) };
    return { agent, problems: unknownFields(entry, [...Object.keys(entrySchema.shape), ...WITHOUT_EFFECT]) };
  } catch (error) {
    return { problems: notLoaded('agent', fields.id, problemsOf(error)) };
  }
}

/** In this format a field that is left blank is not set. */
function withoutBlanks(entry: InputDocument): InputDocument {
  if (!isFields(entry.value)) return entry;
  const set = Object.entries(entry.value).filter(([, value]) => value !== null && value !== '');
  return { ...entry, value: Object.fromEntries(set) };
}

function toAgent(entry: ProviderEntry): CatalogAgent {
  const { id, type, command, apiKeyEnv, temperature, maxOutputTokens, contextWindow, price, rateLimit, fallback } =
    entry;
  const { baseUrl, unusedKeys } = addressOf(entry);
  const warnings = unusedKeys.map(
    (key) => `Agent "${id}" sets ${key}, which the type ${type ?? 'crewai'} ignores. Name its server with baseUrl.`,
  );
  if (entry.selfcontained) {
    warnings.push(
      `Agent "${id}" sets selfcontained, which is ignored: Skillwave starts no Ollama. OLLAMA_HOST must name one.`,
    );
  }
  const agent: CatalogAgent = {
    id,
    type,
    command,
    model: entry.model?.trim(),
    baseUrl,
    apiKeyEnv,
    role: entry.role?.trim(),
    goal: entry.goal?.trim(),
    backstory: entry.backstory?.trim(),
    plannerHint: entry.plannerHint ?? entry.planner_hint ?? undefined,
    temperature,
    maxOutputTokens,
    contextWindow,
    price,
    rateLimit,
    fallback,
    warnings: warnings.length > 0 ? warnings : undefined,
  };
  return { id, ...Object.fromEntries(Object.entries(agent).filter(([, value]) => value !== undefined)) };
}

function addressOf(entry: ProviderEntry): { baseUrl?: string; unusedKeys: UrlKey[] } {
  const isSet = (key: UrlKey): boolean => ![undefined, '', 'workflow'].includes(entry[key]?.trim().toLowerCase());
  const own = URL_KEYS[providerOf(entry)];
  const chosen = own.find(isSet);
  const all = new Set(Object.values(URL_KEYS).flat());
  return {
    baseUrl: entry.baseUrl ?? (chosen && entry[chosen]?.trim()),
    unusedKeys: [...all].filter((key) => isSet(key) && !own.includes(key)),
  };
}

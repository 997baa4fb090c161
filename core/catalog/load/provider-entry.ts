import { z } from 'zod';
import { errorAt, InputError, type Diagnostic, type FieldPath } from '../../parse/diagnostics.ts';
import type { InputDocument } from '../../parse/document.ts';
import { isRecord } from '../../parse/json.ts';
import { validateDocument } from '../../parse/validate.ts';
import { agentSchema, findFieldConflicts, resolveProvider, type ModelProvider } from '../agent.ts';
import type { CatalogAgent } from '../catalog.ts';
import { markNotLoaded, unwrapInputError } from '../errors.ts';
import { checkUnknownFields, idField, proseField, selectField } from './entry.ts';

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

/** The keys that give each provider's base URL. The first one that is set wins. */
const URL_KEYS: Record<ModelProvider, UrlKey[]> = {
  openai: ['openai_base_url'],
  anthropic: ['anthropic_base_url'],
  ollama: ['ollama_host'],
  huggingface: ['huggingface_base_url'],
  vllm: ['vllm_base_url', 'base_url'],
  jetstream: ['jetstream_base_url', 'base_url'],
  echo: [],
  command: [],
};

/** These describe the model server's machine or CrewAI's logging. The workflow importer handles `allow_delegation`. */
const IGNORED_KEYS = ['hardware', 'min_vram_gb', 'verbose', 'allow_delegation'];

const AGENT_KEYS = [...agentSchema.keyof().options, 'warnings'] as const;

/** Parses one provider entry in agentic-orchestration's format. It may also use the fields of a Workflow's agent. */
export function parseProviderEntry(
  document: InputDocument,
  field: FieldPath,
): { agent?: CatalogAgent; problems: Diagnostic[] } {
  const entry = withoutBlanks(selectField(document, field));
  const fields = isRecord(entry.value) ? entry.value : {};
  try {
    if (Object.hasOwn(fields, 'provider_class')) {
      const message = 'provider_class names a Python class, which Skillwave does not run. Remove it, and give a type.';
      throw new InputError([errorAt(entry.locate(['provider_class'], 'key'), message)]);
    }
    const agent = toAgent(validateDocument(entry, entrySchema).value);
    const errors = findFieldConflicts(agent).map((each) => errorAt(entry.locate([each.field], 'key'), each.message));
    if (errors.length > 0) return { problems: markNotLoaded('agent', agent.id, errors) };
    return { agent, problems: checkUnknownFields(entry, [...Object.keys(entrySchema.shape), ...IGNORED_KEYS]) };
  } catch (error) {
    return { problems: markNotLoaded('agent', fields.id, unwrapInputError(error)) };
  }
}

/** In this format a blank field counts as unset. */
function withoutBlanks(entry: InputDocument): InputDocument {
  if (!isRecord(entry.value)) return entry;
  const set = Object.entries(entry.value).filter(([, value]) => value !== null && value !== '');
  return { ...entry, value: Object.fromEntries(set) };
}

function toAgent(entry: ProviderEntry): CatalogAgent {
  const { id, type } = entry;
  const { baseUrl, unusedKeys } = resolveBaseUrl(entry);
  const warnings = unusedKeys.map(
    (key) => `Agent "${id}" sets ${key}, which the type ${type ?? 'crewai'} ignores. Name its server with baseUrl.`,
  );
  const reason = 'Skillwave starts no Ollama. OLLAMA_HOST must name one.';
  if (entry.selfcontained) warnings.push(`Agent "${id}" sets selfcontained, which is ignored: ${reason}`);
  const agent: CatalogAgent = {
    ...entry,
    model: entry.model?.trim(),
    baseUrl,
    role: entry.role?.trim(),
    goal: entry.goal?.trim(),
    backstory: entry.backstory?.trim(),
    plannerHint: entry.plannerHint ?? entry.planner_hint ?? undefined,
    warnings: warnings.length > 0 ? warnings : undefined,
  };
  const set = AGENT_KEYS.filter((key) => agent[key] !== undefined);
  return { id, ...Object.fromEntries(set.map((key) => [key, agent[key]])) };
}

function resolveBaseUrl(entry: ProviderEntry): { baseUrl?: string; unusedKeys: UrlKey[] } {
  const isSet = (key: UrlKey): boolean => ![undefined, '', 'workflow'].includes(entry[key]?.trim().toLowerCase());
  const own = URL_KEYS[resolveProvider(entry)];
  const chosen = own.find(isSet);
  const all = new Set(Object.values(URL_KEYS).flat());
  return {
    baseUrl: entry.baseUrl ?? (chosen && entry[chosen]?.trim()),
    unusedKeys: [...all].filter((key) => isSet(key) && !own.includes(key)),
  };
}

import { z } from 'zod';
import { sumBy } from '../../collections.ts';
import { limits } from '../../limits.ts';
import { isRecord } from '../../parse/json.ts';
import { agentSchema } from '../agent.ts';
import { PART_BYTES, type PackIndex } from './format.ts';

/** Stops at the first invalid item, whereas `z.array` would report an issue for each of a million items. */
export function failFastArray<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.array(z.unknown()).transform((values, context) => {
    const items: T[] = [];
    for (const value of values) {
      const read = item.safeParse(value);
      if (!read.success) {
        const { path = [], message } = read.error.issues[0] ?? {};
        context.addIssue({ code: 'custom', path: [items.length, ...path], message, continue: false });
        return z.NEVER;
      }
      items.push(read.data);
    }
    return items;
  });
}

const texts = failFastArray(z.string());
const natural = z.int().nonnegative();

export const digestSchema = z.string().regex(/^[0-9a-f]{64}$/);
export const partNameSchema = z.string().regex(/^[0-9a-f]{24}$/);

const entrySchema = z.object({
  id: z.string(),
  source: z.string(),
  description: z.string(),
  summary: z.string().optional(),
  capabilities: z.string().optional(),
  goodFor: z.string().optional(),
  plannerHint: z.string().optional(),
  keywords: texts,
  gates: z.object({ requiredEnv: texts, requiredEnvAny: texts, missingFiles: texts }),
});

const textMap = z.custom<Record<string, string>>(
  (map) => isRecord(map) && Object.values(map).every((value) => typeof value === 'string'),
  'it is not a map of texts',
);

const mcpServerSchema = entrySchema.extend({
  transport: z.discriminatedUnion('kind', [
    z.object({ kind: z.literal('stdio'), command: z.string(), args: texts, env: textMap }),
    z.object({ kind: z.literal('http'), url: z.string(), headers: textMap }),
  ]),
});

const pathSchema = z.string().refine((path) => !/^\/|(^|\/)\.\.(\/|$)/.test(path), 'a path leaves its library');

const targetSchema = z.enum(['task', 'backstory', 'both']);

const skillSchema = entrySchema.extend({
  format: z.enum(['entry', 'SKILL.md']),
  body: natural,
  digest: digestSchema,
  inject: z.object({ target: targetSchema, heading: z.string(), maxChars: natural.optional() }),
  modelInvocable: z.boolean(),
  allowedTools: texts,
  library: natural,
  folder: z.string().optional(),
  files: failFastArray(natural),
  sharedFiles: failFastArray(natural),
  sharedFolder: z.string().optional(),
  plugin: z.string().optional(),
  pluginRoot: pathSchema.optional(),
  duplicates: z.string().optional(),
  missingPaths: texts.optional(),
});

const blobsSchema = failFastArray(z.tuple([digestSchema, natural, natural, natural.max(PART_BYTES), natural]))
  .refine((blobs) => blobs.every(([, bytes, , , stored]) => stored <= bytes), 'a file is stored larger than it is')
  .refine((blobs) => sumBy(blobs, ([, bytes]) => bytes) <= limits.catalogBytes, "its files are past a catalog's limit");

/** For an index that a user pushed. A snapshot's is trusted: the controller wrote it, and its digest is checked. */
export const packIndexSchema: z.ZodType<PackIndex> = z
  .object({
    parts: failFastArray(partNameSchema),
    blobs: blobsSchema,
    libraries: failFastArray(failFastArray(z.tuple([pathSchema, natural, z.literal([0, 1])]))),
    skills: failFastArray(skillSchema),
    agents: failFastArray(agentSchema.extend({ warnings: texts.optional() })),
    mcpServers: failFastArray(mcpServerSchema),
    tools: failFastArray(entrySchema),
    problems: failFastArray(
      z.object({
        path: z.string(),
        line: natural.optional(),
        column: natural.optional(),
        severity: z.enum(['error', 'warning']),
        message: z.string(),
      }),
    ),
  })
  .refine(({ libraries, skills }) => libraries.length <= skills.length, {
    path: ['libraries'],
    error: 'some belong to no skill',
  });

import { z } from 'zod';
import { isFields } from '../../input/fields.ts';
import { limits } from '../../limits.ts';
import { agentSchema } from '../agent.ts';
import { PART_BYTES } from './format.ts';
import type { Index } from './format.ts';

/** A list whose check stops at the first fault, where zod's own would describe each of a million. */
export function listOf<T>(item: z.ZodType<T>): z.ZodType<T[]> {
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

const texts = listOf(z.string());
const whole = z.int().nonnegative();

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
  (map) => isFields(map) && Object.values(map).every((value) => typeof value === 'string'),
  'it is not a map of texts',
);

const mcpServerSchema = entrySchema.extend({
  transport: z.discriminatedUnion('kind', [
    z.object({ kind: z.literal('stdio'), command: z.string(), args: texts, env: textMap }),
    z.object({ kind: z.literal('http'), url: z.string(), headers: textMap }),
  ]),
});

const pathSchema = z.string().refine((path) => !/^\/|(^|\/)\.\.(\/|$)/.test(path), 'a path leaves its library');

const skillSchema = entrySchema.extend({
  format: z.enum(['entry', 'SKILL.md']),
  body: whole,
  digest: digestSchema,
  inject: z.object({ target: z.enum(['task', 'backstory', 'both']), heading: z.string(), maxChars: whole.optional() }),
  modelInvocable: z.boolean(),
  allowedTools: texts,
  library: whole,
  folder: z.string().optional(),
  files: listOf(whole),
  sharedFiles: listOf(whole),
  sharedFolder: z.string().optional(),
  plugin: z.string().optional(),
  pluginRoot: pathSchema.optional(),
  duplicates: z.string().optional(),
  missingPaths: texts.optional(),
});

const blobsSchema = listOf(z.tuple([digestSchema, whole, whole, whole.max(PART_BYTES), whole]))
  .refine((blobs) => blobs.every(([, bytes, , , stored]) => stored <= bytes), 'a file is stored larger than it is')
  .refine(
    (blobs) => blobs.reduce((sum, [, bytes]) => sum + bytes, 0) <= limits.catalogBytes,
    "its files are past a catalog's limit",
  );

/** For an index that a user pushed. A snapshot's was written by the controller, and its digest vouches for it. */
export const indexSchema: z.ZodType<Index> = z
  .object({
    parts: listOf(partNameSchema),
    blobs: blobsSchema,
    libraries: listOf(listOf(z.tuple([pathSchema, whole, z.literal([0, 1])]))),
    skills: listOf(skillSchema),
    agents: listOf(agentSchema.extend({ warnings: texts.optional() })),
    mcpServers: listOf(mcpServerSchema),
    tools: listOf(entrySchema),
    problems: listOf(
      z.object({
        path: z.string(),
        line: whole.optional(),
        column: whole.optional(),
        severity: z.enum(['error', 'warning']),
        message: z.string(),
      }),
    ),
  })
  .refine(({ libraries, skills }) => libraries.length <= skills.length, {
    path: ['libraries'],
    error: 'some belong to no skill',
  });

// Schemas for a manifest's durations, container settings, workspace and inline MCP servers.
import parseDuration from 'parse-duration';
import { z } from 'zod';
import { mcpHttpSchema, mcpStdioSchema } from '../catalog/tools.ts';
import { hasCredentialsInUrl } from '../git/url.ts';

/** The library parses almost any string as a duration, so the format is checked first. */
const DURATION = /^(\d+(\.\d+)?(ms|s|m|h|d))+$/;

/** Node fires a timer of more than 2^31 ms, just under 25 days, immediately. */
const MAX_DURATION = '24d';

export function parseDurationMs(duration: string): number {
  return Math.round(parseDuration(duration) ?? 0);
}

export const durationSchema = z
  .string()
  .regex(DURATION, 'give a number and a unit (ms, s, m, h or d), such as 90s or 1h30m')
  .refine(
    (text) =>
      !DURATION.test(text) || (parseDurationMs(text) > 0 && parseDurationMs(text) <= parseDurationMs(MAX_DURATION)),
    `give a time from 1ms to ${MAX_DURATION}`,
  );

const QUANTITY = /^\+?(\d+(?:\.\d*)?|\.\d+)(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d+))?$/;

/** Parses a Kubernetes quantity such as 500m or 2Gi. Returns NaN for anything else. */
export function parseQuantity(quantity: unknown): number {
  if (typeof quantity !== 'string' && typeof quantity !== 'number') return Number.NaN;
  const [, digits, binary, decimal, exponent = '0'] = QUANTITY.exec(String(quantity)) ?? [];
  if (binary) return Number(digits) * 1024 ** ('KMGTPE'.indexOf(binary) + 1);
  return Number(`${digits}e${decimal ? 3 * ('num kMGTPE'.indexOf(decimal) - 3) : exponent}`);
}

/** A CRD can't express "a decimal number or a string", so the API server accepts anything and it is validated here. */
const quantitySchema = z
  .unknown()
  .refine((value) => Number.isFinite(parseQuantity(value)), 'give a Kubernetes quantity, such as 2, 500m or 1Gi')
  .describe('A Kubernetes quantity, such as 2, 500m or 1Gi.') as z.ZodType<string | number>;

const resourceName = z
  .string()
  .regex(
    /^(cpu|memory|ephemeral-storage|hugepages-\w+|[a-z0-9.-]+\/[\w.-]+)$/,
    'give cpu, memory, ephemeral-storage, or a name with a domain such as nvidia.com/gpu',
  );

export const resourcesSchema = z.strictObject({
  requests: z
    .record(resourceName, quantitySchema)
    .optional()
    .describe('The amount that is reserved for it, by resource.'),
  limits: z.record(resourceName, quantitySchema).optional().describe('The most that it may use, by resource.'),
});

export const imageSchema = z.string().regex(/^[A-Za-z0-9][\w.:/@+[\]-]*$/, 'give an image, such as node:22 or busybox');

const SECRET_SUFFIX = '-([-a-z0-9.]*[a-z0-9])';

export const stepSecretSchema = z
  .string()
  .max(253, 'give at most 253 characters')
  .regex(
    new RegExp(`^skillwave-env${SECRET_SUFFIX}$`),
    "name a Secret skillwave-env-NAME, in lower case; skillwave-env itself holds the models' keys, and no command may see it",
  );

const gitSecretSchema = z
  .string()
  .max(253, 'give at most 253 characters')
  .regex(
    new RegExp(`^skillwave-env(${SECRET_SUFFIX})?$`),
    'name the Secret skillwave-env, or one called skillwave-env-NAME',
  );

/** A path relative to the workspace root, for `scope` and `workspace.skills`. */
export const workspacePathSchema = z
  .string()
  .regex(/\S/, 'it is blank; give a path, or . for the root')
  .refine(
    (path) => !/^([/~]|[A-Za-z]:[/\\])|(^|\/)\.\.(\/|$)/.test(path),
    "give a path from the workspace's root, without .. or a leading /",
  )
  .refine((path) => !path.includes('*'), 'give a file or a folder such as src/api, and no glob')
  .refine((path) => !/[\\\p{Cc}]/u.test(path), 'put / between names, and use no control character');

export const GIT_PASSWORD_RULE =
  'it holds a password or a user name, which every reader of the Workflow would see; put username and password in a Secret, and name that in workspace.git.secret';

/** Messages never quote the URL, because it may contain a password. */
export const gitUrlSchema = z
  .string()
  .regex(/\S/, "it is blank; give the repository's address")
  .refine((url) => !hasCredentialsInUrl(url), GIT_PASSWORD_RULE)
  .refine(
    (url) => !/^-|^[\w+.-]+::|\p{Cc}/u.test(url),
    'give an address such as https://host/team/repo.git or git@host:team/repo.git',
  );

export const gitRefSchema = z.string().regex(/^[^-+\s:][^\s:]*$/, 'give a branch, a tag or a commit');

export const workspaceSchema = z.strictObject({
  git: z
    .strictObject({
      url: gitUrlSchema.describe("The repository's address, without a password. It may hold inputs."),
      ref: gitRefSchema
        .optional()
        .describe('A branch, tag or commit; it may hold inputs. The default is the default branch.'),
      secret: gitSecretSchema
        .optional()
        .describe('The Secret with username and password, or with ssh-privatekey and known_hosts.'),
    })
    .optional()
    .describe('The repository to start from. Without it, the workspace starts empty.'),
  skills: workspacePathSchema
    .optional()
    .describe("A folder of the repository whose skills are laid over the catalog's."),
});

export const INLINE_MCP_SOURCE = 'spec.mcpProviders';

const texts = z.array(z.string().min(1, 'it is empty'));

/** An MCP server defined inline in a Workflow. */
export const mcpProviderSchema = z.strictObject({
  id: z.string().min(1).max(128).describe('The name by which steps choose this server.'),
  description: z.string().optional().describe('What it is, for the planner.'),
  capabilities: z.string().optional().describe('What it can do, for the planner.'),
  goodFor: z.string().optional().describe('The tasks that it suits, for the planner.'),
  plannerHint: z.string().optional().describe('Tells the planner when to choose it.'),
  keywords: texts.optional().describe('Words of the goals that it is for.'),
  requiredEnv: texts.optional().describe('Variables that must all be set, or it is gated off.'),
  requiredEnvAny: texts.optional().describe('Variables of which one must be set, or it is gated off.'),
  stdio: mcpStdioSchema.optional().describe('A program to start. In place of streamableHttp.'),
  streamableHttp: mcpHttpSchema.optional().describe('A server to call. In place of stdio.'),
});

export type McpProvider = z.infer<typeof mcpProviderSchema>;

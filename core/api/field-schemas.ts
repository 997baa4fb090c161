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

const isInRange = (ms: number): boolean => ms > 0 && ms <= parseDurationMs(MAX_DURATION);

export const durationSchema = z
  .string()
  .regex(DURATION, 'give a number and a unit (ms, s, m, h or d), such as 90s or 1h30m')
  .refine(
    (text) => !DURATION.test(text) || isInRange(parseDurationMs(text)),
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
  requests: z.record(resourceName, quantitySchema).optional().describe('The amount of each resource to reserve.'),
  limits: z.record(resourceName, quantitySchema).optional().describe('The maximum amount of each resource.'),
});

export const imageSchema = z.string().regex(/^[A-Za-z0-9][\w.:/@+[\]-]*$/, 'give an image, such as node:22 or busybox');

const secretName = z.string().max(253, 'give at most 253 characters');

export const stepSecretSchema = secretName.regex(
  /^skillwave-env-([-a-z0-9.]*[a-z0-9])$/,
  "name a Secret skillwave-env-NAME, in lower case; skillwave-env itself holds the models' keys, and no command may see it",
);

const gitSecretSchema = secretName.regex(
  /^skillwave-env(-([-a-z0-9.]*[a-z0-9]))?$/,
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

const gitSchema = z.strictObject({
  url: gitUrlSchema.describe('The repository URL, without credentials. May contain inputs.'),
  ref: gitRefSchema.optional().describe('A branch, tag or commit. May contain inputs. Defaults to the default branch.'),
  secret: gitSecretSchema.optional().describe('A Secret: username and password, or ssh-privatekey and known_hosts.'),
});

export const workspaceSchema = z.strictObject({
  git: gitSchema.optional().describe('The repository to start from. Without it, the workspace starts empty.'),
  skills: workspacePathSchema.optional().describe('A folder of skills in the repository, merged over the catalog.'),
});

export const INLINE_MCP_SOURCE = 'spec.mcpProviders';

const texts = z.array(z.string().min(1, 'it is empty'));

/** An MCP server defined inline in a Workflow. */
export const mcpProviderSchema = z.strictObject({
  id: z.string().min(1).max(128).describe('The name that steps use for this server.'),
  description: z.string().optional().describe('What the server is. Shown to the planner.'),
  capabilities: z.string().optional().describe('What the server can do. Shown to the planner.'),
  goodFor: z.string().optional().describe('The tasks that the server suits. Shown to the planner.'),
  plannerHint: z.string().optional().describe('Tells the planner when to choose this server.'),
  keywords: texts.optional().describe('Words that are matched against the goal, to rank the server for the planner.'),
  requiredEnv: texts.optional().describe('Environment variables that must all be set for the server to be used.'),
  requiredEnvAny: texts.optional().describe('Environment variables of which at least one must be set.'),
  stdio: mcpStdioSchema.optional().describe('A server to start as a process. Use instead of streamableHttp.'),
  streamableHttp: mcpHttpSchema.optional().describe('A server to call over HTTP. Use instead of stdio.'),
});

export type McpProvider = z.infer<typeof mcpProviderSchema>;

import { z } from 'zod';
import { parseDurationMs, parseQuantity } from '../core/api/field-schemas.ts';
import type { Environment } from '../core/environment.ts';
import { podProfileSchema } from './jobs/profile.ts';

const jsonText = z.string().transform((text): unknown => JSON.parse(text));
const json = <T extends z.ZodType>(schema: T): z.ZodPipe<typeof jsonText, T> => jsonText.pipe(schema);

const quantities = z.record(z.string(), z.coerce.string()).optional();
const resources = json(z.object({ requests: quantities, limits: quantities }));

export const storageSizeSchema = z
  .string()
  .regex(/^[1-9]\d*[KMGT]i$/, 'give a whole number of Ki, Mi, Gi or Ti, such as 64Mi');
export const retentionSchema = z
  .string()
  .regex(/^(\d+[smhd])+$/, 'give a number and a unit (s, m, h or d), such as 7d');

export const runAsUserSchema = z.union([z.enum(['auto', 'none']), z.int().min(1)]);

const runAsUser = runAsUserSchema.default('auto');
const textMap = z.record(z.string(), z.string()).optional();
const count = z.int().positive();
const s3Settings = z.object({ endpoint: z.string(), bucket: z.string(), region: z.string(), prefix: z.string() });
const bytes = storageSizeSchema.transform(parseQuantity);

export const storageSettingsSchema = z
  .object({
    runBudget: bytes,
    installBudget: bytes,
    namespaceBudget: bytes.optional(),
    checkpointRetention: retentionSchema,
  })
  .transform(({ runBudget, installBudget, namespaceBudget, checkpointRetention }) => ({
    runBytes: runBudget,
    installBytes: installBudget,
    namespaceBytes: namespaceBudget,
    checkpointRetentionMs: parseDurationMs(checkpointRetention),
  }));

const settingsSchema = z.object({
  SKILLWAVE_NAMESPACE: z.string(),
  /** The name of the Service and the Lease. */
  SKILLWAVE_NAME: z.string(),
  SKILLWAVE_POD_NAME: z.string(),
  SKILLWAVE_POD_IP: z.string(),
  SKILLWAVE_WORKER_IMAGE: z.string(),
  SKILLWAVE_WORKER_PULL_POLICY: z.string(),
  SKILLWAVE_WORKER_PULL_SECRETS: json(z.array(z.string())),
  SKILLWAVE_WORKER_RESOURCES: resources,
  SKILLWAVE_WORKER_PODS: json(z.object({ podLabels: textMap, podAnnotations: textMap, runAsUser })),
  SKILLWAVE_TOOL_RESOURCES: resources,
  SKILLWAVE_PROFILES: json(z.record(z.string(), podProfileSchema)),
  /** Empty means all namespaces. */
  SKILLWAVE_WATCH_NAMESPACES: json(z.array(z.string())),
  SKILLWAVE_LIMITS: json(z.object({ pods: count, podsPerNamespace: count, preemption: z.boolean().optional() })),
  SKILLWAVE_STORAGE: json(storageSettingsSchema),
  /** Set if blobs are stored in S3. An empty endpoint means AWS. */
  SKILLWAVE_S3: json(s3Settings).optional(),
  /** Both are set if storage.s3.secret is. Otherwise the AWS SDK's default credential chain is used. */
  SKILLWAVE_S3_ACCESS_KEY_ID: z.string().trim().optional(),
  SKILLWAVE_S3_SECRET_ACCESS_KEY: z.string().trim().optional(),
  SKILLWAVE_WEBHOOK_URL: z
    .string()
    .trim()
    .pipe(z.url({ protocol: /^https?$/, error: 'the Secret named by webhook.secret must hold an http or https URL' }))
    .optional(),
  /** From proxy.secret. It may hold a password, so it must not appear in any message. */
  SKILLWAVE_PROXY_URL: z
    .string()
    .refine(
      isProxyUrl,
      'the Secret named by proxy.secret must hold a URL such as http://USER:PASSWORD@HOST:PORT, with the user name and password percent-encoded',
    )
    .transform((url) => new URL(url).href)
    .optional(),
  /** Set if tracing is enabled. The exporter reads OTEL_EXPORTER_OTLP_HEADERS itself. */
  SKILLWAVE_TRACING: json(z.object({ endpoint: z.url({ protocol: /^https?$/ }), content: z.boolean() })).optional(),
  SKILLWAVE_STATUS_OUTPUT: z.stringbool(),
  SKILLWAVE_LOG_LEVEL: z.string(),
});

type ControllerSettings = z.infer<typeof settingsSchema>;

export const CONTROLLER_PORTS = { grpc: 7443, metrics: 9090 } as const;

/** Parses the environment variables that the chart sets. */
export function readControllerSettings(env: Environment): ControllerSettings {
  const result = settingsSchema.safeParse(env);
  if (!result.success) throw new Error(`the controller's environment is incomplete:\n${z.prettifyError(result.error)}`);
  return result.data;
}

/** An unencoded `/`, `?` or `#` in the password would move the rest of it into the path, query or fragment. */
function isProxyUrl(text: string): boolean {
  try {
    const { protocol, username, password, pathname, search, hash } = new URL(text);
    decodeURIComponent(`${username}:${password}`);
    return /^https?:$/.test(protocol) && pathname + search + hash === '/';
  } catch {
    return false;
  }
}

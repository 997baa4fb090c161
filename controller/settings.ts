import { z } from 'zod';
import type { Environment } from '../core/environment.ts';
import { profileSchema } from './launcher/profile.ts';

const json = <T extends z.ZodType>(schema: T): z.ZodPipe<z.ZodPipe<z.ZodString, z.ZodTransform<unknown, string>>, T> =>
  z
    .string()
    .transform((text): unknown => JSON.parse(text))
    .pipe(schema);

const quantities = z.record(z.string(), z.coerce.string()).optional();
const resources = json(z.object({ requests: quantities, limits: quantities }));

const settingsSchema = z.object({
  SKILLWAVE_NAMESPACE: z.string(),
  /** Of the Service and the Lease. */
  SKILLWAVE_NAME: z.string(),
  SKILLWAVE_POD_NAME: z.string(),
  SKILLWAVE_POD_IP: z.string(),
  SKILLWAVE_WORKER_IMAGE: z.string(),
  SKILLWAVE_WORKER_PULL_POLICY: z.string(),
  SKILLWAVE_WORKER_PULL_SECRETS: json(z.array(z.string())),
  SKILLWAVE_WORKER_RESOURCES: resources,
  SKILLWAVE_TOOL_RESOURCES: resources,
  SKILLWAVE_PROFILES: json(z.record(z.string(), profileSchema)),
  SKILLWAVE_STATUS_OUTPUT: z.stringbool(),
  SKILLWAVE_LOG_LEVEL: z.string(),
});

export type Settings = z.infer<typeof settingsSchema>;

export const ports = { grpc: 7443, metrics: 9090 } as const;

/** The chart sets all of these. */
export function readSettings(env: Environment): Settings {
  const result = settingsSchema.safeParse(env);
  if (!result.success) throw new Error(`the controller's environment is incomplete:\n${z.prettifyError(result.error)}`);
  return result.data;
}

import { z } from 'zod';

const QUANTITY = /^\+?(\d+(?:\.\d*)?|\.\d+)(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d+))?$/;

/** The value of a Kubernetes quantity such as 500m or 2Gi. NaN for anything else. */
export function quantityValue(quantity: unknown): number {
  if (typeof quantity !== 'string' && typeof quantity !== 'number') return Number.NaN;
  const [, digits, binary, decimal, exponent = '0'] = QUANTITY.exec(String(quantity)) ?? [];
  if (binary) return Number(digits) * 1024 ** ('KMGTPE'.indexOf(binary) + 1);
  return Number(`${digits}e${decimal ? 3 * ('num kMGTPE'.indexOf(decimal) - 3) : exponent}`);
}

/** A CRD can't say "a fraction or a text", so the API server passes it through and it is checked here. */
const quantitySchema = z
  .unknown()
  .refine((value) => Number.isFinite(quantityValue(value)), 'give a Kubernetes quantity, such as 2, 500m or 1Gi')
  .describe('A Kubernetes quantity, such as 2, 500m or 1Gi.') as z.ZodType<string | number>;

const resourceName = z
  .string()
  .regex(
    /^(cpu|memory|ephemeral-storage|hugepages-\w+|[a-z0-9.-]+\/[\w.-]+)$/,
    'give cpu, memory, ephemeral-storage, or a name with a domain such as nvidia.com/gpu',
  );

export const resourcesSchema = z.strictObject({
  requests: z.record(resourceName, quantitySchema).optional().describe('What is set aside for it, by resource.'),
  limits: z.record(resourceName, quantitySchema).optional().describe('The most that it may use, by resource.'),
});

export const imageSchema = z.string().regex(/^[A-Za-z0-9][\w.:/@+[\]-]*$/, 'give an image, such as node:22 or busybox');

const SUFFIX = '-([-a-z0-9.]*[a-z0-9])';

export const stepSecretSchema = z
  .string()
  .max(253, 'give at most 253 characters')
  .regex(
    new RegExp(`^skillwave-env${SUFFIX}$`),
    "name a Secret skillwave-env-NAME, in lower case; skillwave-env itself holds the models' keys, and no command may see it",
  );

export const gitSecretSchema = z
  .string()
  .max(253, 'give at most 253 characters')
  .regex(new RegExp(`^skillwave-env(${SUFFIX})?$`), 'name the Secret skillwave-env, or one called skillwave-env-NAME');

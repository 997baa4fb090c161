import { z } from 'zod';
import { sha256Hex } from '../digest.ts';

/** The annotation in which `kubectl apply` keeps the manifest that it was given. */
export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

const LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';
const SUBDOMAIN = String.raw`${LABEL}(\.${LABEL})*`;
const WORD = String.raw`[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?`;
const NAME_RULE = 'Kubernetes takes lower-case letters, digits, - and . with a letter or digit at each end';
const WORD_RULE = 'Kubernetes takes up to 63 letters, digits, _ - and . with a letter or digit at each end';
const MAX_NAME_LENGTH = 253;

/** Converts text to a valid Kubernetes name. Text without Latin letters or digits gets a name derived from its hash. */
export function toObjectName(text: string): string {
  const plain = text.normalize('NFKD').replaceAll(/\p{M}/gu, '').toLowerCase();
  const name = (plain.match(/[a-z0-9]+/g) ?? []).join('-').slice(0, 48).replace(/-$/, '');
  return name || `workflow-${sha256Hex(text).slice(0, 6)}`;
}

const nameSchema = (pattern: string, maxLength: number, rule: string): z.ZodString =>
  z
    .string()
    .max(maxLength, `Kubernetes takes at most ${maxLength} characters`)
    .regex(new RegExp(`^${pattern}$`), { error: ({ input }) => `${rule}, such as "${toObjectName(String(input))}"` });

export const objectNameSchema = nameSchema(SUBDOMAIN, MAX_NAME_LENGTH, NAME_RULE);

const keySchema = (flags: string): z.ZodString =>
  z.string().regex(new RegExp(`^(${SUBDOMAIN}/)?${WORD}$`, flags), `${WORD_RULE}, after a prefix such as example.com/`);

const labelValueSchema = z.string().regex(new RegExp(`^(${WORD})?$`), WORD_RULE);
const namespaceSchema = nameSchema(LABEL, 63, 'Kubernetes takes lower-case letters, digits and inner hyphens');
const namePrefixSchema = nameSchema(`${SUBDOMAIN}-*`, MAX_NAME_LENGTH, NAME_RULE);

const userFields = {
  name: objectNameSchema.optional().describe("The run's name."),
  generateName: namePrefixSchema.optional().describe('A prefix from which a unique name is generated for each run.'),
  namespace: namespaceSchema.optional().describe('The namespace to run in, in a cluster.'),
  labels: z.record(keySchema(''), labelValueSchema).optional().describe('Kubernetes labels.'),
  annotations: z.record(keySchema('i'), z.string()).optional().describe('Kubernetes annotations.'),
};

const serverFields = [
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'deletionTimestamp',
  'deletionGracePeriodSeconds',
  'managedFields',
  'ownerReferences',
  'finalizers',
  'selfLink',
] as const;

const ignored = z.unknown().optional().describe('Set by Kubernetes, and ignored in a file.');

/** Also accepts the fields that the API server sets, so that the output of `kubectl get -o yaml` can be read back. */
export const metadataSchema = z
  .strictObject({
    ...userFields,
    ...(Object.fromEntries(serverFields.map((key) => [key, ignored])) as Record<never, never>),
  })
  .refine(({ name, generateName }) => name !== undefined || generateName !== undefined, 'give it a name');

export type ManifestMetadata = z.infer<typeof metadataSchema>;

/** Drops the metadata of an existing object that the API server would reject in a new one. */
export function toNewObjectMetadata({ annotations = {}, ...metadata }: ManifestMetadata): ManifestMetadata {
  const { [LAST_APPLIED]: _, ...own } = annotations;
  const kept = Object.entries(metadata).filter(([key]) => Object.hasOwn(userFields, key));
  return { ...Object.fromEntries(kept), ...(Object.keys(own).length > 0 && { annotations: own }) };
}

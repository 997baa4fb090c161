import { z } from 'zod';
import { profileSchema } from '../controller/launcher/profile.ts';

const textMap = z.record(z.string(), z.string());
const quantities = z.record(z.string(), z.union([z.string(), z.number()]));
const resources = z.strictObject({ requests: quantities.optional(), limits: quantities.optional() });
const kubernetesObject = z.record(z.string(), z.unknown());

/** The source of the chart's values.schema.json. Helm refuses any value that is not here. */
export const chartValuesSchema = z.strictObject({
  image: z.strictObject({
    repository: z.string().min(1).describe('The image of the controller and the workers.'),
    tag: z.union([z.string(), z.int()]).describe("Its tag; the chart's appVersion where empty."),
    pullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']),
    pullSecrets: z.array(z.string()).describe('Names of Secrets, needed in every namespace that runs Workflows.'),
  }),
  replicas: z.int().min(0).describe('Controllers. One leads, and the others stand by.'),
  logLevel: z.enum(['debug', 'info', 'warn', 'error']),
  statusOutput: z.boolean().describe("Whether a Workflow's status holds the first KiB of its output."),
  fullnameOverride: z.string().describe("The name of the release's objects, in place of one made from its name."),
  crds: z.strictObject({ install: z.boolean().describe('Whether the release installs and upgrades the CRDs.') }),
  catalog: z.strictObject({ install: z.boolean().describe('Whether the release holds the shipped catalog.') }),
  resources: resources.describe("The controller's requests and limits."),
  podAnnotations: textMap.describe("For the controller's pods."),
  nodeSelector: textMap.describe("For the controller's pods."),
  tolerations: z.array(kubernetesObject).describe("For the controller's pods."),
  affinity: kubernetesObject.describe("For the controller's pods."),
  priorityClassName: z.string().describe("For the controller's pods."),
  worker: z.strictObject({ resources: resources.describe("Each worker's requests and limits.") }),
  tools: z.strictObject({
    resources: resources.describe("A tool container's requests and limits, where its step sets none."),
  }),
  profiles: z.record(z.string(), profileSchema).describe('What a step may ask for by name, as its profile.'),
  global: kubernetesObject.optional().describe('Helm passes this to a subchart. The chart reads none of it.'),
});

import { z } from 'zod';
import { profileSchema } from '../controller/launcher/profile.ts';
import { retentionSchema, sizeSchema } from '../controller/settings.ts';

const textMap = z.record(z.string(), z.string());
const quantities = z.record(z.string(), z.union([z.string(), z.number()]));
const resources = z.strictObject({ requests: quantities.optional(), limits: quantities.optional() });
const kubernetesObject = z.record(z.string(), z.unknown());
const optionalUrl = z.string().regex(/^(https?:\/\/\S+)?$/);
const prometheusDuration = z.string().regex(/^(\d+[smhd])+$/);
const alertOverride = z.strictObject({
  enabled: z.boolean().optional(),
  for: prometheusDuration.optional(),
  above: z.number().nonnegative().optional(),
  labels: textMap.optional(),
});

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
  statusOutput: z
    .boolean()
    .describe("Whether status, Events and the webhook hold text from models, such as a run's output."),
  fullnameOverride: z.string().describe("The name of the release's objects, in place of one made from its name."),
  watchNamespaces: z
    .array(z.string().regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/))
    .describe('The namespaces whose Workflows run, each of which must exist. Empty means all.'),
  limits: z.strictObject({
    pods: z.int().min(1).describe('The most worker pods at once, in all namespaces together.'),
    podsPerNamespace: z.int().min(1).describe('The most worker pods at once in one namespace.'),
  }),
  storage: z.strictObject({
    runBudget: sizeSchema.describe('The most that one run may store in the API server.'),
    installBudget: sizeSchema.describe('The most that all runs together may store there.'),
    checkpointRetention: retentionSchema.describe('How long checkpoints are kept after a run has succeeded.'),
    s3: z.strictObject({
      endpoint: z
        .string()
        .regex(/^(https?:\/\/\S+)?$/)
        .describe("The server's URL; that of AWS where empty."),
      bucket: z.string().describe('Blobs go to this bucket. Where empty, they go to the API server.'),
      region: z.string().min(1),
      prefix: z.string().describe("What each object's key starts with."),
      secret: z.string().describe('A Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.'),
    }),
  }),
  webhook: z.strictObject({
    secret: z.string().describe('A Secret with the URL that is told of runs which are blocked, failed or done.'),
    key: z.string().min(1).describe('The key of the URL in that Secret.'),
  }),
  monitoring: z.strictObject({
    scrapeAnnotations: z.boolean().describe('Whether pods have prometheus.io/*, where there is no ServiceMonitor.'),
    docsUrl: optionalUrl.describe("Where docs/ is published, for the alerts' links to runbook.md."),
    serviceMonitor: z.strictObject({ enabled: z.boolean(), interval: prometheusDuration, labels: textMap }),
    alerts: z.strictObject({
      prometheusRule: z.boolean().describe('Whether the release holds the alerts as a PrometheusRule.'),
      configMap: z.boolean().describe('Whether it holds them as a plain rules file, in a ConfigMap.'),
      labels: textMap.describe('For the PrometheusRule and the ConfigMap.'),
      selector: z.string().describe("Label matchers that pick this install's series."),
      overrides: z.record(z.string(), alertOverride).describe("By an alert's name."),
    }),
    dashboard: z.strictObject({
      enabled: z.boolean().describe('Whether the release holds the Grafana dashboard, in a ConfigMap.'),
      labels: textMap,
      annotations: textMap,
    }),
  }),
  tracing: z.strictObject({
    endpoint: optionalUrl.describe('An OTLP/HTTP receiver, without /v1/traces. Tracing is off where this is empty.'),
    headersSecret: z.string().describe('A Secret whose key `headers` holds name=value,name=value.'),
    content: z.boolean().describe("Whether spans hold prompts, replies, and tools' arguments and results."),
  }),
  networkPolicy: z.strictObject({
    enabled: z.boolean().describe("Whether only worker pods may reach the controller's gRPC port."),
    metricsFrom: z.array(kubernetesObject).describe('The NetworkPolicy peers that may then read its metrics.'),
  }),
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

import { z } from 'zod';
import { podProfileSchema } from '../controller/jobs/profile.ts';
import { retentionSchema, runAsUserSchema, storageSizeSchema } from '../controller/settings.ts';

const textMap = z.record(z.string(), z.string());
const quantities = z.record(z.string(), z.union([z.string(), z.number()]));
const resources = (whose: string): z.ZodType =>
  z.strictObject({
    requests: quantities.optional().describe(`The requests of ${whose}.`),
    limits: quantities.optional().describe(`The limits of ${whose}.`),
  });
const kubernetesObject = z.record(z.string(), z.unknown());
const optionalUrl = z.string().regex(/^(https?:\/\/\S+)?$/);
const prometheusDuration = z.string().regex(/^(\d+[smhd])+$/);
const alertOverride = z.strictObject({
  enabled: z.boolean().optional().describe('False leaves the alert out.'),
  for: prometheusDuration.optional().describe('How long its condition must hold, such as 5m.'),
  above: z.number().nonnegative().optional().describe('Its threshold.'),
  labels: textMap.optional().describe('Laid over its labels, such as severity.'),
});

const podLabels = z.record(
  z.string().regex(/^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/),
  z.string().regex(/^([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?$/),
);

/**
 * The source of the chart's values.schema.json. Helm refuses any value that is not here.
 * A value that the last release lacked must be optional, or `helm upgrade --reuse-values` fails.
 */
export const chartValuesSchema = z.strictObject({
  image: z.strictObject({
    repository: z.string().min(1).describe('The image of the controller and the workers.'),
    tag: z.union([z.string(), z.int()]).describe("Its tag; the chart's appVersion where empty."),
    pullPolicy: z
      .enum(['Always', 'IfNotPresent', 'Never'])
      .describe("For that image. With Always, a step's own image is also pulled each time."),
    pullSecrets: z
      .array(z.string())
      .describe("Names of Secrets. Each must exist in the release's namespace and in every one that runs Workflows."),
  }),
  replicas: z
    .int()
    .min(0)
    .describe('Controllers. One leads, and the others stand by. With two or more, a disruption budget keeps one up.'),
  logLevel: z
    .enum(['debug', 'info', 'warn', 'error'])
    .describe('The least level that the controller logs. debug adds a line for each turn.'),
  statusOutput: z
    .boolean()
    .describe("Whether status, Events and the webhook hold text from models, such as a run's output."),
  fullnameOverride: z
    .string()
    .describe("The name of the Deployment, the Service and the Lease, in place of one made from the release's."),
  watchNamespaces: z
    .array(z.string().regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/))
    .describe('The namespaces whose Workflows run, each of which must exist and gets a RoleBinding. Empty means all.'),
  limits: z.strictObject({
    pods: z.int().min(1).describe('The most worker pods at once, in all namespaces together.'),
    podsPerNamespace: z.int().min(1).describe('The most worker pods at once in one namespace.'),
    preemption: z
      .boolean()
      .optional()
      .describe('Whether a namespace that fills the nodes loses a running pod to one that has next to none.'),
  }),
  storage: z.strictObject({
    runBudget: storageSizeSchema.describe('The most that one run may store in the API server.'),
    installBudget: storageSizeSchema.describe('The most that all runs together may store there.'),
    namespaceBudget: z
      .string()
      .regex(/^([1-9]\d*[KMGT]i)?$/)
      .optional()
      .describe("The most that one namespace's runs may store there; three quarters of installBudget where empty."),
    checkpointRetention: retentionSchema.describe('How long checkpoints are kept after a run has succeeded.'),
    s3: z.strictObject({
      endpoint: optionalUrl.describe("The server's URL; that of AWS where empty."),
      bucket: z.string().describe('Blobs go to this bucket. Where empty, they go to the API server.'),
      region: z.string().min(1).describe("The bucket's region."),
      prefix: z.string().describe("What each object's key starts with."),
      secret: z
        .string()
        .describe(
          "A Secret in the release's namespace, with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. If empty, the AWS SDK's default credential chain is used, which covers IRSA and EKS Pod Identity.",
        ),
    }),
  }),
  webhook: z.strictObject({
    secret: z
      .string()
      .describe(
        "A Secret in the release's namespace, with the URL that is told of runs which are blocked, failed or done.",
      ),
    key: z.string().min(1).describe('The key of the URL in that Secret.'),
  }),
  monitoring: z.strictObject({
    scrapeAnnotations: z
      .boolean()
      .describe(
        "Whether the controller's pods have prometheus.io/*. A ServiceMonitor leaves them off, so that nothing counts twice.",
      ),
    docsUrl: optionalUrl.describe(
      "Where docs/ is published, for the alerts' links to runbook.md. Where empty, they are paths in the repository.",
    ),
    serviceMonitor: z.strictObject({
      enabled: z.boolean().describe('Whether the release holds a ServiceMonitor, for the Prometheus operator.'),
      interval: prometheusDuration.describe('How often it has each replica scraped.'),
      labels: textMap.describe('Its labels, by which a Prometheus selects it.'),
    }),
    alerts: z.strictObject({
      prometheusRule: z.boolean().describe('Whether the release holds the alerts as a PrometheusRule.'),
      configMap: z
        .boolean()
        .describe('Whether it holds them as a plain rules file, in the ConfigMap skillwave-alerts.'),
      labels: textMap.describe('The labels of the PrometheusRule and the ConfigMap.'),
      selector: z
        .string()
        .describe(
          'Label matchers put on every series, such as job="skillwave", where one Prometheus sees several installs.',
        ),
      overrides: z.record(z.string(), alertOverride).describe("Changes to alerts, by an alert's whole name."),
    }),
    dashboard: z.strictObject({
      enabled: z.boolean().describe('Whether the release holds the Grafana dashboard, in a ConfigMap.'),
      labels: textMap.describe("That ConfigMap's labels, by which Grafana's sidecar finds it."),
      annotations: textMap.describe("That ConfigMap's annotations."),
    }),
  }),
  tracing: z.strictObject({
    endpoint: optionalUrl.describe(
      'A receiver of OTLP over HTTP, not gRPC, without /v1/traces. Tracing is off where this is empty.',
    ),
    headersSecret: z
      .string()
      .describe("A Secret in the release's namespace, whose key `headers` holds name=value,name=value."),
    content: z.boolean().describe("Whether spans hold prompts, replies, and tools' arguments and results."),
  }),
  proxy: z
    .strictObject({
      url: optionalUrl
        .optional()
        .describe("An HTTP proxy for the controller's requests to the webhook, S3 and the trace receiver."),
      secret: z
        .string()
        .optional()
        .describe("In place of url: a Secret in the release's namespace, whose key `url` holds it."),
      noProxy: z
        .array(z.string())
        .optional()
        .describe(
          'Hosts and .domains that are reached directly, as the API server, .svc and .cluster.local always are.',
        ),
    })
    .optional(),
  caBundle: z
    .strictObject({
      configMap: z
        .string()
        .optional()
        .describe("A ConfigMap in the release's namespace, with further certificate authorities for those requests."),
      key: z.string().min(1).optional().describe('The key of the PEM certificates in it.'),
    })
    .optional(),
  networkPolicy: z.strictObject({
    enabled: z.boolean().describe("Whether only worker pods may reach the controller's gRPC port."),
    metricsFrom: z.array(kubernetesObject).describe('The NetworkPolicy peers that may then read its metrics.'),
  }),
  crds: z.strictObject({
    install: z
      .boolean()
      .describe('Whether the release installs and upgrades the CRDs, which are in its files/crds.yaml.'),
  }),
  catalog: z.strictObject({
    install: z
      .boolean()
      .describe('Whether the shipped skills and agents form the lowest layer of the catalog default.'),
  }),
  resources: resources('each controller'),
  serviceAccount: z
    .strictObject({
      annotations: textMap
        .optional()
        .describe("For the controller's ServiceAccount, such as eks.amazonaws.com/role-arn for IRSA."),
    })
    .optional(),
  podLabels: podLabels.optional().describe("For the controller's pods."),
  podAnnotations: textMap.describe("For the controller's pods."),
  nodeSelector: textMap.describe("For the controller's pods."),
  tolerations: z.array(kubernetesObject).describe("For the controller's pods."),
  affinity: kubernetesObject.describe("For the controller's pods. Where empty, they prefer different nodes."),
  priorityClassName: z.string().describe("For the controller's pods."),
  worker: z.strictObject({
    podLabels: podLabels.optional().describe("For workers' pods. Skillwave's own labels can't be replaced."),
    podAnnotations: textMap.optional().describe("For workers' pods."),
    runAsUser: runAsUserSchema
      .optional()
      .describe(
        "The UID of workers' pods, or none where admission assigns it. auto is none where the controller was assigned one, and else 1000.",
      ),
    resources: resources('each worker'),
  }),
  tools: z.strictObject({
    resources: resources("a tool container, for each resource that its step's resources do not name"),
  }),
  profiles: z.record(z.string(), podProfileSchema).describe('What a step may ask for by name, as its profile.'),
  global: kubernetesObject.optional().describe('Helm passes this to a subchart. The chart reads none of it.'),
});

import { z } from 'zod';
import { podProfileSchema } from '../controller/jobs/profile.ts';
import { retentionSchema, runAsUserSchema, storageSizeSchema } from '../controller/settings.ts';

const textMap = z.record(z.string(), z.string());
const quantities = z.record(z.string(), z.union([z.string(), z.number()]));
const resources = (whose: string): z.ZodType =>
  z.strictObject({
    requests: quantities.optional().describe(`Resource requests of ${whose}.`),
    limits: quantities.optional().describe(`Resource limits of ${whose}.`),
  });
const kubernetesObject = z.record(z.string(), z.unknown());
const optionalUrl = z.string().regex(/^(https?:\/\/\S+)?$/);
const prometheusDuration = z.string().regex(/^(\d+[smhd])+$/);
const alertOverride = z.strictObject({
  enabled: z.boolean().optional().describe('Set to false to omit the alert.'),
  for: prometheusDuration.optional().describe('How long the condition must hold before the alert fires, such as 5m.'),
  above: z.number().nonnegative().optional().describe('The alert threshold.'),
  labels: textMap.optional().describe('Labels to add or replace, such as severity.'),
});

const podLabels = z.record(
  z.string().regex(/^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/),
  z.string().regex(/^([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?$/),
);

/**
 * The source of the chart's values.schema.json. Helm rejects any value that is not here.
 * A value that the last release lacked must be optional, or `helm upgrade --reuse-values` fails.
 */
export const chartValuesSchema = z.strictObject({
  image: z.strictObject({
    repository: z.string().min(1).describe('The image of the controller and the workers.'),
    tag: z.union([z.string(), z.int()]).describe("The image tag. Defaults to the chart's appVersion."),
    pullPolicy: z
      .enum(['Always', 'IfNotPresent', 'Never'])
      .describe("The pull policy. With Always, a step's own image is also pulled each time."),
    pullSecrets: z
      .array(z.string())
      .describe("Image pull Secrets. Each must exist in the release's namespace and in all that run Workflows."),
  }),
  replicas: z
    .int()
    .min(0)
    .describe('Controller replicas. One is the leader. With two or more, a PodDisruptionBudget keeps one up.'),
  logLevel: z
    .enum(['debug', 'info', 'warn', 'error'])
    .describe('The minimum level that the controller logs. debug adds a line for each model turn.'),
  statusOutput: z
    .boolean()
    .describe("Whether status, Events and the webhook include text from models, such as a run's output."),
  fullnameOverride: z
    .string()
    .describe("Overrides the name of the Deployment, the Service and the Lease, which is derived from the release's."),
  watchNamespaces: z
    .array(z.string().regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/))
    .describe('The namespaces whose Workflows run, each of which must exist and gets a RoleBinding. Empty means all.'),
  limits: z.strictObject({
    pods: z.int().min(1).describe('The maximum number of concurrent worker pods in all namespaces.'),
    podsPerNamespace: z.int().min(1).describe('The maximum number of concurrent worker pods in one namespace.'),
    preemption: z
      .boolean()
      .optional()
      .describe('When the nodes are full, whether to preempt a pod for a namespace that has almost none.'),
  }),
  storage: z.strictObject({
    runBudget: storageSizeSchema.describe('The maximum that one run may store in etcd.'),
    installBudget: storageSizeSchema.describe('The maximum that all runs together may store in etcd.'),
    namespaceBudget: z
      .string()
      .regex(/^([1-9]\d*[KMGT]i)?$/)
      .optional()
      .describe(
        "The maximum that one namespace's runs may store in etcd. Defaults to three quarters of installBudget.",
      ),
    checkpointRetention: retentionSchema.describe('How long checkpoints are kept after a run has succeeded.'),
    s3: z.strictObject({
      endpoint: optionalUrl.describe('The URL of an S3-compatible server. Empty means AWS.'),
      bucket: z.string().describe('The bucket for blobs. If empty, blobs are stored in etcd.'),
      region: z.string().min(1).describe("The bucket's region."),
      prefix: z.string().describe("A prefix for every object's key."),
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
      .describe("A Secret in the release's namespace, with a URL to notify when a run is blocked, fails or succeeds."),
    key: z.string().min(1).describe('The key of the URL in that Secret.'),
  }),
  monitoring: z.strictObject({
    scrapeAnnotations: z
      .boolean()
      .describe(
        "Whether the controller's pods get prometheus.io/* annotations. A ServiceMonitor disables them, to avoid scraping twice.",
      ),
    docsUrl: optionalUrl.describe(
      "Where docs/ is published, for the alerts' links to runbook.md. If empty, the links are paths in the repository.",
    ),
    serviceMonitor: z.strictObject({
      enabled: z.boolean().describe('Whether to create a ServiceMonitor for the Prometheus operator.'),
      interval: prometheusDuration.describe('The scrape interval.'),
      labels: textMap.describe('Labels by which Prometheus selects the ServiceMonitor.'),
    }),
    alerts: z.strictObject({
      prometheusRule: z.boolean().describe('Whether to create the alerts as a PrometheusRule.'),
      configMap: z
        .boolean()
        .describe('Whether to create the alerts as a rules file in the ConfigMap skillwave-alerts.'),
      labels: textMap.describe('The labels of the PrometheusRule and the ConfigMap.'),
      selector: z
        .string()
        .describe(
          'Label matchers added to every series, such as job="skillwave", for when one Prometheus sees several installs.',
        ),
      overrides: z.record(z.string(), alertOverride).describe("Changes to alerts, keyed by the alert's full name."),
    }),
    dashboard: z.strictObject({
      enabled: z.boolean().describe('Whether to create a ConfigMap with the Grafana dashboard.'),
      labels: textMap.describe("That ConfigMap's labels, by which Grafana's sidecar finds it."),
      annotations: textMap.describe("That ConfigMap's annotations."),
    }),
  }),
  tracing: z.strictObject({
    endpoint: optionalUrl.describe(
      'The URL of an OTLP/HTTP receiver (not gRPC), without /v1/traces. Empty disables tracing.',
    ),
    headersSecret: z
      .string()
      .describe("A Secret in the release's namespace, whose key `headers` holds name=value,name=value."),
    content: z.boolean().describe("Whether spans include prompts, replies, and tools' arguments and results."),
  }),
  proxy: z
    .strictObject({
      url: optionalUrl
        .optional()
        .describe("An HTTP proxy for the controller's requests to the webhook, S3 and the trace receiver."),
      secret: z
        .string()
        .optional()
        .describe(
          "Instead of url, for a URL with a password: a Secret in the release's namespace, with the key `url`.",
        ),
      noProxy: z
        .array(z.string())
        .optional()
        .describe(
          'Hosts and .domains that bypass the proxy. The API server, .svc, .cluster.local and the instance metadata service always do.',
        ),
    })
    .optional(),
  caBundle: z
    .strictObject({
      configMap: z
        .string()
        .optional()
        .describe(
          "A ConfigMap in the release's namespace, with additional CA certificates for the webhook, S3 and the trace receiver.",
        ),
      key: z.string().min(1).optional().describe('The key of the PEM certificates in it.'),
    })
    .optional(),
  networkPolicy: z.strictObject({
    enabled: z.boolean().describe("Whether only worker pods may reach the controller's gRPC port."),
    metricsFrom: z.array(kubernetesObject).describe("NetworkPolicy peers that may read the controller's metrics."),
  }),
  crds: z.strictObject({
    install: z
      .boolean()
      .describe('Whether the release installs and upgrades the CRDs, which are in its files/crds.yaml.'),
  }),
  catalog: z.strictObject({
    install: z
      .boolean()
      .describe('Whether to install the built-in skills and agents as the lowest layer of the catalog `default`.'),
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
  affinity: kubernetesObject.describe("For the controller's pods. If empty, they prefer different nodes."),
  priorityClassName: z.string().describe("For the controller's pods."),
  worker: z.strictObject({
    podLabels: podLabels.optional().describe("For workers' pods. Skillwave's own labels can't be replaced."),
    podAnnotations: textMap.optional().describe("For workers' pods."),
    runAsUser: runAsUserSchema
      .optional()
      .describe(
        "The UID of workers' pods, or none to let admission control assign it. auto means none if the controller's own UID was assigned, and 1000 otherwise.",
      ),
    resources: resources('each worker'),
  }),
  tools: z.strictObject({
    resources: resources('a tool container, for each resource that its step does not set'),
  }),
  profiles: z
    .record(z.string(), podProfileSchema)
    .describe('Named pod settings that a step can select with `profile`.'),
  global: kubernetesObject.optional().describe('Helm passes this to a subchart. The chart reads none of it.'),
});

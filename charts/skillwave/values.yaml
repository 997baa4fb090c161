# docs/reference/values.md describes each value.

image:
  repository: skillwave
  # Defaults to the chart's appVersion.
  tag: ''
  pullPolicy: IfNotPresent
  # Names of Secrets. Each must exist in the release's namespace and in every namespace that runs Workflows.
  pullSecrets: []

replicas: 2
logLevel: info
statusOutput: true
fullnameOverride: ''

# The namespaces whose Workflows run. Empty means all.
watchNamespaces: []

# The maximum number of concurrent worker pods.
limits:
  pods: 200
  podsPerNamespace: 100
  # When the nodes are full, preempt a pod of the largest namespace for a namespace that has almost none.
  preemption: true

storage:
  runBudget: 64Mi
  installBudget: 512Mi
  # Defaults to three quarters of installBudget.
  namespaceBudget: ''
  checkpointRetention: 7d
  # Set a bucket to store blobs in S3.
  s3:
    endpoint: ''
    bucket: ''
    region: us-east-1
    prefix: ''
    # A Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Leave it empty for IRSA or EKS Pod Identity.
    secret: ''

# A Secret in the release's namespace, with a URL to notify when a run is blocked, fails or succeeds.
webhook:
  secret: ''
  key: url

monitoring:
  # Add prometheus.io/* annotations to the controller's pods, unless there is a ServiceMonitor.
  scrapeAnnotations: true
  # Where docs/ is published, for the alerts' links to runbook.md.
  docsUrl: ''
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    prometheusRule: false
    configMap: false
    labels: {}
    # Label matchers that select this install's series, such as job="skillwave".
    selector: ''
    # Keyed by alert name, with the fields enabled, for, above and labels.
    overrides: {}
  dashboard:
    enabled: false
    labels: { grafana_dashboard: '1' }
    annotations: {}

tracing:
  # An OTLP/HTTP receiver, without /v1/traces. Empty disables tracing.
  endpoint: ''
  # A Secret in the release's namespace, whose key `headers` holds name=value,name=value.
  headersSecret: ''
  # Whether spans include prompts, replies, and tools' arguments and results.
  content: false

# For the controller's requests to the webhook, S3 and the trace receiver.
proxy:
  url: ''
  # Instead of url, for a URL with a password: a Secret in the release's namespace, with the key `url`.
  secret: ''
  noProxy: []

# A ConfigMap in the release's namespace, with additional CA certificates for those requests.
caBundle:
  configMap: ''
  key: ca.crt

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may read /metrics.
  metricsFrom: []

crds:
  install: true

catalog:
  install: true

resources:
  requests: { cpu: 100m, memory: 128Mi }
  limits: { cpu: '2', memory: 1Gi }

serviceAccount:
  # For the controller's ServiceAccount, such as eks.amazonaws.com/role-arn for IRSA.
  annotations: {}

podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
# If empty, replicas prefer different nodes.
affinity: {}
priorityClassName: ''

worker:
  podLabels: {}
  podAnnotations: {}
  # auto, none or a UID.
  runAsUser: auto
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { cpu: '2', memory: 512Mi }

tools:
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { cpu: '2', memory: 2Gi }

profiles: {}

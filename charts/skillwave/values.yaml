# docs/reference/values.md describes each value.

image:
  repository: skillwave
  # The chart's appVersion where empty.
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

# Worker pods at once.
limits:
  pods: 200
  podsPerNamespace: 100
  # Whether a namespace that fills the nodes loses a pod to one that has next to none.
  preemption: true

storage:
  runBudget: 64Mi
  installBudget: 512Mi
  # Three quarters of installBudget where empty.
  namespaceBudget: ''
  checkpointRetention: 7d
  # Blobs go to S3 once a bucket is named.
  s3:
    endpoint: ''
    bucket: ''
    region: us-east-1
    prefix: ''
    # A Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Leave it empty for IRSA or EKS Pod Identity.
    secret: ''

# A Secret in the release's namespace, with the URL that is told of runs which are blocked, failed or done.
webhook:
  secret: ''
  key: url

monitoring:
  # prometheus.io/* on the controller's pods, unless there is a ServiceMonitor.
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
    # Label matchers that pick this install's series, such as job="skillwave".
    selector: ''
    # By an alert's name: enabled, for, above and labels.
    overrides: {}
  dashboard:
    enabled: false
    labels: { grafana_dashboard: '1' }
    annotations: {}

tracing:
  # An OTLP/HTTP receiver, without /v1/traces. Tracing is off where this is empty.
  endpoint: ''
  # A Secret in the release's namespace, whose key `headers` holds name=value,name=value.
  headersSecret: ''
  # Whether spans hold prompts, replies, and tools' arguments and results.
  content: false

# For the controller's requests to the webhook, S3 and the trace receiver.
proxy:
  url: ''
  # In place of url: a Secret in the release's namespace, whose key `url` holds one with a password.
  secret: ''
  noProxy: []

# A ConfigMap in the release's namespace, with further certificate authorities for those requests.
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
# Where empty, replicas prefer different nodes.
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

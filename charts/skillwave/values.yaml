# docs/install.md describes each value.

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

storage:
  runBudget: 64Mi
  installBudget: 512Mi
  checkpointRetention: 7d
  # Blobs go to S3 once a bucket is named. The Secret has the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  s3:
    endpoint: ''
    bucket: ''
    region: us-east-1
    prefix: ''
    secret: ''

# A Secret in the release's namespace, with the URL that is told of runs which are blocked, failed or done.
webhook:
  secret: ''
  key: url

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

podAnnotations: {}
nodeSelector: {}
tolerations: []
# Where empty, replicas prefer different nodes.
affinity: {}
priorityClassName: ''

worker:
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { cpu: '2', memory: 512Mi }

tools:
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { cpu: '2', memory: 2Gi }

profiles: {}

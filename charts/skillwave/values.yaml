# docs/install.md describes each value.

image:
  repository: skillwave
  # The chart's appVersion where empty.
  tag: ''
  pullPolicy: IfNotPresent
  # Names of Secrets. Each must exist in the release's namespace and in every namespace that runs Workflows.
  pullSecrets: []

replicas: 1
logLevel: info
statusOutput: true
fullnameOverride: ''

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

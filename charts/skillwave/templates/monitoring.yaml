{{- $name := include "skillwave.name" . }}
{{- $labels := include "skillwave.labels" . | fromYaml }}
{{- $values := .Values.monitoring }}
{{- if $values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict) $values.serviceMonitor.labels $labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "skillwave.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ $values.serviceMonitor.interval }}
      # Keep each series' `namespace` label, which is the run's. Prometheus would replace it with the controller's.
      honorLabels: true
{{- end }}
{{- if $values.alerts.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict) $values.alerts.labels $labels | toYaml | nindent 4 }}
spec:
  {{- include "skillwave.alerts" . | nindent 2 }}
{{- end }}
{{- if $values.alerts.configMap }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-alerts
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict) $values.alerts.labels $labels | toYaml | nindent 4 }}
data:
  skillwave-rules.yaml: |
    {{- include "skillwave.alerts" . | nindent 4 }}
{{- end }}
{{- with $values.alerts }}
{{- if and (not .prometheusRule) (not .configMap) (or .labels .selector .overrides $values.docsUrl) }}
{{- fail "monitoring.docsUrl and monitoring.alerts have no effect unless monitoring.alerts.prometheusRule or .configMap is true" }}
{{- end }}
{{- end }}
{{- if $values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-grafana
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict) $values.dashboard.labels $labels | toYaml | nindent 4 }}
  {{- with $values.dashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  skillwave.json: |
    {{- .Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}

{{- if .Values.catalog.install }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "skillwave.name" . }}-shipped
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "skillwave.labels" . | nindent 4 }}
    skillwave.dev/catalog: default
  annotations:
    skillwave.dev/shipped: "true"
{{ .Files.Get "files/catalog.yaml" }}
{{- end }}

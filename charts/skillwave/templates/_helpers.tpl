{{/* The name of the Deployment, the Service and the Lease. It leaves room for a suffix. */}}
{{- define "skillwave.name" -}}
{{- $name := ternary .Release.Name (printf "%s-skillwave" .Release.Name) (contains "skillwave" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 54 | trimSuffix "-" -}}
{{- end -}}

{{- define "skillwave.selector" -}}
app.kubernetes.io/name: skillwave
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: controller
{{- end -}}

{{- define "skillwave.labels" -}}
{{ include "skillwave.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end -}}

{{/* Helm reads a tag of digits as a number, and would print a long one with an exponent. */}}
{{- define "skillwave.image" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
{{ .Values.image.repository }}:{{ ternary $tag (int64 $tag) (kindIs "string" $tag) }}
{{- end -}}

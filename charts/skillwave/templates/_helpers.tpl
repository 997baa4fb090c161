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

{{/* Converts a validated size, such as 64Mi, to bytes. */}}
{{- define "skillwave.bytes" -}}
{{- $units := dict "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{- mul (regexFind "^[0-9]+" .) (get $units (regexFind ".i$" .)) -}}
{{- end -}}

{{/* Fails on values that pass the schema, but that the controller would ignore or could not start with. */}}
{{- define "skillwave.checkValues" -}}
{{- with .Values.storage -}}
  {{- if and .namespaceBudget (gt (include "skillwave.bytes" .namespaceBudget | int64) (include "skillwave.bytes" .installBudget | int64)) -}}
    {{- fail (printf "storage.namespaceBudget (%s) is more than storage.installBudget (%s), which all namespaces share; lower it, or raise storage.installBudget" .namespaceBudget .installBudget) -}}
  {{- end -}}
{{- end -}}
{{- $form := `^https?://(?:(?:[^/?#%\\]|%[0-9A-Fa-f]{2})*@)?(?:[^/?#%\\@:\[\]<>^|]+|\[[0-9A-Fa-f:.]+\])(?::([0-9]{1,5}))?(?:/[^@]*)?$` -}}
{{- range $name, $url := dict "proxy.url" (.Values.proxy | default dict).url "tracing.endpoint" .Values.tracing.endpoint "storage.s3.endpoint" .Values.storage.s3.endpoint -}}
  {{- if and $url (or (not (regexMatch $form $url)) (gt (regexReplaceAll $form $url "${1}" | atoi) 65535)) -}}
    {{- fail (printf "%s is not a valid URL; write it as http://HOST:PORT or https://HOST:PORT, with any user name and password percent-encoded" $name) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

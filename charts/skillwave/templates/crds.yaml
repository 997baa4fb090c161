{{- /* Templates, since Helm never upgrades what is in crds/. Read as a file, so that braces in descriptions stay. */ -}}
{{- if .Values.crds.install }}
{{ .Files.Get "files/crds.yaml" }}
{{- end }}

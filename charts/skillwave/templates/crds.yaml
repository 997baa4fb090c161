{{- /* Not in crds/, which Helm never upgrades. Read as a file, so that braces in descriptions are not expanded. */ -}}
{{- if .Values.crds.install }}
{{ .Files.Get "files/crds.yaml" }}
{{- end }}

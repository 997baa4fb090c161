{{/* monitoring/rules.yaml, with the release's selector, overrides and links. */}}
{{- define "skillwave.alerts" -}}
{{- $values := .Values.monitoring -}}
{{- $group := first (.Files.Get "monitoring/rules.yaml" | fromYaml).groups -}}
{{- $names := list -}}
{{- $rules := list -}}
{{- range $rule := $group.rules -}}
  {{- $names = append $names .alert -}}
  {{- $override := get $values.alerts.overrides .alert | default dict -}}
  {{- if hasKey $override "above" -}}
    {{- if not (regexMatch "> [0-9.]+$" .expr) -}}
      {{- fail (printf "monitoring.alerts.overrides.%s.above: this alert has no threshold; set `for` instead" .alert) -}}
    {{- end -}}
    {{- $_ := set . "expr" (regexReplaceAll "> [0-9.]+$" .expr (printf "> %v" $override.above)) -}}
  {{- end -}}
  {{- with $values.alerts.selector -}}
    {{- $braced := regexReplaceAll "(skillwave_\\w+)([^\\w{])" $rule.expr "${1}{}${2}" -}}
    {{- $_ := set $rule "expr" (regexReplaceAll "(skillwave_\\w+)\\{" $braced (printf "${1}{%s," (replace "$" "$$" .))) -}}
  {{- end -}}
  {{- with $values.docsUrl -}}
    {{- $link := printf "%s/%s" (trimSuffix "/" .) (trimPrefix "docs/" $rule.annotations.runbook_url) -}}
    {{- $_ := set $rule.annotations "runbook_url" $link -}}
  {{- end -}}
  {{- if dig "enabled" true $override -}}
    {{- $rules = append $rules (mergeOverwrite $rule (pick $override "for" "labels")) -}}
  {{- end -}}
{{- end -}}
{{- range $name, $_ := $values.alerts.overrides -}}
  {{- if not (has $name $names) -}}
    {{- fail (printf "monitoring.alerts.overrides names %q, which is no alert. There are: %s" $name (join ", " $names)) -}}
  {{- end -}}
{{- end -}}
{{- dict "groups" (list (dict "name" $group.name "rules" $rules)) | toYaml -}}
{{- end -}}

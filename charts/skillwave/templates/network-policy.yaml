{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "skillwave.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "skillwave.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "skillwave.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: grpc, protocol: TCP }]
      from:
        - podSelector:
            matchLabels: { app.kubernetes.io/component: worker }
            matchExpressions: [{ key: skillwave.dev/run, operator: Exists }]
          {{- with .Values.watchNamespaces }}
          namespaceSelector:
            matchExpressions: [{ key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }} }]
          {{- else }}
          namespaceSelector: {}
          {{- end }}
    {{- if .Values.storage.s3.bucket }}
    # The API server proxies the CLI's blob reads to this port, from an address that no selector can match.
    - ports: [{ port: 9091, protocol: TCP }]
    {{- end }}
    {{- /* A rule with no peers would allow all traffic. */}}
    {{- with .Values.networkPolicy.metricsFrom }}
    - ports: [{ port: metrics, protocol: TCP }]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
{{- else if .Values.networkPolicy.metricsFrom }}
{{- fail "networkPolicy.metricsFrom has no effect unless networkPolicy.enabled is true" }}
{{- end }}

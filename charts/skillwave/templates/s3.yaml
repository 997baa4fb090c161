{{- if .Values.storage.s3.bucket }}
{{- $name := printf "%s-blobs" (include "skillwave.name" .) }}
# The CLI reads blobs from S3 through this Service. They are encrypted with a key that only a run's readers can get.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "skillwave.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "skillwave.selector" . | nindent 4 }}
  ports:
    - { name: blobs, port: 9091, targetPort: 9091, appProtocol: http }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "skillwave.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["{{ $name }}:blobs"]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "skillwave.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }} }
subjects:
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated" }
{{- end }}

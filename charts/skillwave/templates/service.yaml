apiVersion: v1
kind: Service
metadata:
  name: {{ include "skillwave.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "skillwave.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "skillwave.selector" . | nindent 4 }}
  ports:
    # The controller terminates TLS itself, so a mesh must pass the stream through.
    - { name: grpc, port: 7443, targetPort: grpc, appProtocol: tls }
    - { name: metrics, port: 9090, targetPort: metrics, appProtocol: http }

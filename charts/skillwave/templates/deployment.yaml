apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "skillwave.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "skillwave.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "skillwave.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "skillwave.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "skillwave.name" . }}
      # Service links would add variables such as SKILLWAVE_PORT to the controller's settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
      containers:
        - name: controller
          image: {{ include "skillwave.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [node, /app/dist/controller.js]
          env:
            - name: SKILLWAVE_NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
            - name: SKILLWAVE_POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: SKILLWAVE_POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: SKILLWAVE_NAME
              value: {{ include "skillwave.name" . | quote }}
            - name: SKILLWAVE_WORKER_IMAGE
              value: {{ include "skillwave.image" . | quote }}
            - name: SKILLWAVE_WORKER_PULL_POLICY
              value: {{ .Values.image.pullPolicy }}
            - name: SKILLWAVE_WORKER_PULL_SECRETS
              value: {{ toJson .Values.image.pullSecrets | quote }}
            - name: SKILLWAVE_WORKER_RESOURCES
              value: {{ toJson .Values.worker.resources | quote }}
            - name: SKILLWAVE_TOOL_RESOURCES
              value: {{ toJson .Values.tools.resources | quote }}
            - name: SKILLWAVE_PROFILES
              value: {{ toJson .Values.profiles | replace "$" "$$" | quote }}
            - name: SKILLWAVE_STATUS_OUTPUT
              value: {{ .Values.statusOutput | quote }}
            - name: SKILLWAVE_LOG_LEVEL
              value: {{ .Values.logLevel }}
          ports:
            - { name: grpc, containerPort: 7443 }
            - { name: metrics, containerPort: 9090 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 5
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "skillwave.selector" . | nindent 14 }}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}

{{- /* After `helm upgrade --reuse-values`, values that are new in this release are absent. */ -}}
{{- $proxy := .Values.proxy | default dict -}}
{{- $ca := .Values.caBundle | default dict -}}
{{- include "skillwave.checkValues" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "skillwave.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "skillwave.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      {{- include "skillwave.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "skillwave.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- $scraped := and .Values.monitoring.scrapeAnnotations (not .Values.monitoring.serviceMonitor.enabled) }}
      {{- $scrape := dict "prometheus.io/scrape" "true" "prometheus.io/port" "9090" "prometheus.io/path" "/metrics" }}
      {{- $annotations := mergeOverwrite (ternary $scrape (dict) $scraped) .Values.podAnnotations }}
      {{- /* IRSA is injected when a pod is created, so a change of role must replace the pods. */}}
      {{- with (.Values.serviceAccount | default dict).annotations }}
      {{- $_ := set $annotations "checksum/service-account" (toJson . | sha256sum) }}
      {{- end }}
      {{- with $annotations }}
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
            - name: SKILLWAVE_WORKER_PODS
              value: {{ omit .Values.worker "resources" | toJson | replace "$" "$$" | quote }}
            - name: SKILLWAVE_TOOL_RESOURCES
              value: {{ toJson .Values.tools.resources | quote }}
            - name: SKILLWAVE_PROFILES
              value: {{ toJson .Values.profiles | replace "$" "$$" | quote }}
            - name: SKILLWAVE_WATCH_NAMESPACES
              value: {{ .Values.watchNamespaces | uniq | toJson | quote }}
            - name: SKILLWAVE_LIMITS
              value: {{ toJson .Values.limits | quote }}
            - name: SKILLWAVE_STORAGE
              value: {{ omit .Values.storage "s3" (ternary "namespaceBudget" "" (empty .Values.storage.namespaceBudget)) | toJson | quote }}
            {{- with .Values.storage.s3 }}
            {{- if .bucket }}
            - name: SKILLWAVE_S3
              value: {{ omit . "secret" | toJson | replace "$" "$$" | quote }}
            {{- with .secret }}
            - name: SKILLWAVE_S3_ACCESS_KEY_ID
              valueFrom: { secretKeyRef: { name: {{ quote . }}, key: AWS_ACCESS_KEY_ID } }
            - name: SKILLWAVE_S3_SECRET_ACCESS_KEY
              valueFrom: { secretKeyRef: { name: {{ quote . }}, key: AWS_SECRET_ACCESS_KEY } }
            {{- end }}
            {{- else if or .endpoint .prefix .secret }}
            {{- fail "storage.s3 has settings but no bucket; set storage.s3.bucket, or remove them" }}
            {{- end }}
            {{- end }}
            {{- if .Values.webhook.secret }}
            - name: SKILLWAVE_WEBHOOK_URL
              valueFrom: { secretKeyRef: { name: {{ quote .Values.webhook.secret }}, key: {{ quote .Values.webhook.key }} } }
            {{- end }}
            {{- with .Values.tracing }}
            {{- if .endpoint }}
            - name: SKILLWAVE_TRACING
              value: {{ omit . "headersSecret" | toJson | replace "$" "$$" | quote }}
            {{- with .headersSecret }}
            - name: OTEL_EXPORTER_OTLP_HEADERS
              valueFrom: { secretKeyRef: { name: {{ quote . }}, key: headers } }
            {{- end }}
            {{- else if or .headersSecret .content }}
            {{- fail "tracing has settings but no endpoint; set tracing.endpoint, or remove them" }}
            {{- end }}
            {{- end }}
            {{- if and $proxy.url $proxy.secret }}
            {{- fail "proxy has both url and secret; keep one of them" }}
            {{- else if or $proxy.url $proxy.secret }}
            - name: NODE_USE_ENV_PROXY
              value: "1"
            {{- if $proxy.secret }}
            {{- /* Not HTTP_PROXY: Node.js prints a malformed value, password included, before the controller can check it. */}}
            - name: SKILLWAVE_PROXY_URL
              valueFrom: { secretKeyRef: { name: {{ quote $proxy.secret }}, key: url } }
            {{- else }}
            {{- range list "HTTP_PROXY" "HTTPS_PROXY" }}
            - name: {{ . }}
              value: {{ $proxy.url | replace "$" "$$" | quote }}
            {{- end }}
            {{- end }}
            {{- /* Through a proxy, the AWS SDK would read the instance credentials of the proxy's host, not of this node. */}}
            - name: NO_PROXY
              value: {{ concat (list "$(KUBERNETES_SERVICE_HOST)" "localhost" "127.0.0.1" "169.254.169.254" ".svc" ".cluster.local") ($proxy.noProxy | default list) | join "," | quote }}
            {{- else if $proxy.noProxy }}
            {{- fail "proxy has noProxy but no address; set proxy.url or proxy.secret, or remove it" }}
            {{- end }}
            {{- if $ca.configMap }}
            - name: NODE_EXTRA_CA_CERTS
              value: /var/run/skillwave/ca/bundle.pem
            {{- end }}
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
      {{- if $ca.configMap }}
          volumeMounts:
            - { name: ca, mountPath: /var/run/skillwave/ca, readOnly: true }
      volumes:
        - name: ca
          configMap:
            name: {{ quote $ca.configMap }}
            items: [{ key: {{ $ca.key | default "ca.crt" | quote }}, path: bundle.pem }]
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "skillwave.selector" . | nindent 20 }}
      {{- end }}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}

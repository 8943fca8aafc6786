{{- $name := include "fumehood.name" . }}
{{- $component := list . "api" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-api
  labels: {{- include "fumehood.labels" $component | nindent 4 }}
spec:
  replicas: {{ int .Values.api.replicas }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 25% }
  selector:
    matchLabels: {{- include "fumehood.selector" $component | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "fumehood.labels" $component | fromYaml) .Values.api.podLabels | toJson }}
      annotations: {{ merge (dict "kubectl.kubernetes.io/default-container" "api") .Values.api.podAnnotations | toJson }}
    spec:
      serviceAccountName: {{ $name }}
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 30 }}
      {{- include "fumehood.podSecurity" . | nindent 6 }}
      {{- include "fumehood.podBasics" . | nindent 6 }}
      {{- include "fumehood.placement" .Values.api | nindent 6 }}
      {{- include "fumehood.spread" $component | nindent 6 }}
      {{- include "fumehood.initContainers" . | nindent 6 }}
      containers:
        - name: api
          image: {{ include "fumehood.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          {{- if .Values.maintenance }}
          command: [bash, -c, "trap exit TERM; sleep infinity & wait"]
          {{- else }}
          args: [api]
          {{- end }}
          env:
            {{- include "fumehood.secretVariable" (list . "FUMEHOOD_API_KEY" "api-key") | nindent 12 }}
            - { name: FUMEHOOD_PREVIEW_DOMAIN, value: {{ quote .Values.previews.domain }} }
            {{- include "fumehood.variables" . | nindent 12 }}
          ports:
            - { name: http, containerPort: 8080 }
            - { name: previews, containerPort: 8081 }
            - { name: metrics, containerPort: 9464 }
          resources: {{ toJson .Values.api.resources }}
          securityContext: {{- include "fumehood.unprivileged" 1000 | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- if not .Values.maintenance }}
          lifecycle:
            # Nodes and proxies go on sending calls for a moment after the pod has left the Service.
            preStop:
              sleep: { seconds: 5 }
          # A new api must reach Redis and storage before it replaces an old one.
          startupProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 600
          # During a later outage it stays in the Service, and tells callers the cause.
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            timeoutSeconds: 5
          {{- include "fumehood.livenessProbe" . | nindent 10 }}
          {{- end }}
          volumeMounts: {{- include "fumehood.volumeMounts" . | nindent 12 }}
      volumes:
        # `fumehood images push --from` keeps its archive here.
        - { name: data, emptyDir: { sizeLimit: {{ add .Values.worker.imageCacheMb 1024 }}Mi } }
        {{- include "fumehood.volumes" . | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "fumehood.labels" $component | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "fumehood.selector" $component | nindent 4 }}
  ports:
    - { name: http, port: {{ int .Values.service.port }}, targetPort: http }
    {{- if .Values.previews.domain }}
    - { name: previews, port: 8081, targetPort: previews }
    {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}-api
  labels: {{- include "fumehood.labels" $component | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "fumehood.selector" $component | nindent 6 }}

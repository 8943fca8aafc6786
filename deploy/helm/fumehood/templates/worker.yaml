{{- $name := include "fumehood.name" . }}
{{- $component := list . "worker" }}
{{- $worker := .Values.worker }}
{{- /* An image takes twice its size while it is unpacked, and those that come with the worker image take 3 GiB at most. */}}
{{- $diskMb := add (mul 2 $worker.imageCacheMb) 4096 }}
{{- $diskRequest := dict }}
{{- if not (index $worker.resources.limits "ephemeral-storage") }}
{{- $diskRequest = dict "requests" (dict "ephemeral-storage" (printf "%dMi" (add $worker.imageCacheMb 2048))) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-worker
  labels: {{- include "fumehood.labels" $component | nindent 4 }}
spec:
  {{- if .Values.maintenance }}
  replicas: 0
  {{- else if not $worker.autoscaling.enabled }}
  replicas: {{ int $worker.replicas }}
  {{- else }}
  {{- /* With no number, turning autoscaling on would first scale down to one. */}}
  {{- with lookup "apps/v1" "Deployment" .Release.Namespace (printf "%s-worker" $name) }}
  replicas: {{ max .spec.replicas $worker.autoscaling.minReplicas }}
  {{- end }}
  {{- end }}
  # A worker drains only once its successor has proved its isolation, so that its sandboxes have somewhere to go.
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 25% }
  selector:
    matchLabels: {{- include "fumehood.selector" $component | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "fumehood.labels" $component | fromYaml) $worker.podLabels | toJson }}
      annotations: {{ merge (dict "kubectl.kubernetes.io/default-container" "worker") $worker.podAnnotations | toJson }}
    spec:
      serviceAccountName: {{ $name }}
      # Sandboxes that are busy to the end are saved after the drain.
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 300 }}
      {{- include "fumehood.podSecurity" . | nindent 6 }}
      {{- include "fumehood.podBasics" . | nindent 6 }}
      {{- include "fumehood.placement" $worker | nindent 6 }}
      {{- include "fumehood.spread" $component | nindent 6 }}
      {{- include "fumehood.initContainers" . | nindent 6 }}
      containers:
        - name: worker
          image: {{ include "fumehood.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [worker]
          env:
            {{- include "fumehood.secretVariable" (list . "FUMEHOOD_ENCRYPTION_KEY" "encryption-key") | nindent 12 }}
            - { name: FUMEHOOD_WORKER_HOST, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
            - { name: FUMEHOOD_WORKER_PORT, value: "9465" }
            - { name: DOCKER_CONFIG, value: /run/registries }
            {{- include "fumehood.variables" . | nindent 12 }}
          {{- with $worker.existingSecret }}
          envFrom: [{ secretRef: { name: {{ quote . }} } }]
          {{- end }}
          ports:
            - { name: sandboxes, containerPort: 9465 }
            - { name: metrics, containerPort: 9464 }
          resources: {{ merge (deepCopy $worker.resources) $diskRequest | toJson }}
          # The image's first command uses these, and gives them up before the worker starts: see docs/worker-image.md.
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                - SYS_ADMIN # It makes the container's own cgroup writable, and mounts a whole /proc.
                - CHOWN # It hands that cgroup and the data folder to the worker's user.
                - SETUID # It becomes that user, and maps the users of programs.
                - SETGID # It does the same for groups.
            seccompProfile: {{ toJson $worker.seccompProfile }} # The default refuses pivot_root.
            appArmorProfile: {{ toJson $worker.appArmorProfile }} # The default refuses every mount.
            seLinuxOptions: { type: spc_t } # The default type refuses every mount.
          # A worker that can't isolate says why as it exits, and `kubectl describe` then shows that.
          terminationMessagePolicy: FallbackToLogsOnError
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 180
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 2
            timeoutSeconds: 5
          {{- include "fumehood.livenessProbe" . | nindent 10 }}
          volumeMounts:
            {{- include "fumehood.volumeMounts" . | nindent 12 }}
            {{- include "fumehood.secretMounts" . | nindent 12 }}
            {{- if $worker.registrySecret }}
            - { name: registries, mountPath: /run/registries, readOnly: true }
            {{- end }}
      volumes:
        - { name: data, emptyDir: { sizeLimit: {{ $diskMb }}Mi } }
        {{- include "fumehood.volumes" . | nindent 8 }}
        {{- include "fumehood.secretVolumes" . | nindent 8 }}
        {{- with $worker.registrySecret }}
        - name: registries
          secret: { secretName: {{ quote . }}, items: [{ key: .dockerconfigjson, path: config.json }] }
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}-worker
  labels: {{- include "fumehood.labels" $component | nindent 4 }}
spec:
  maxUnavailable: {{ toJson $worker.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "fumehood.selector" $component | nindent 6 }}

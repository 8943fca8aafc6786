{{/* Every pod has these. */}}
{{- define "fumehood.podBasics" -}}
# No part of Fumehood calls Kubernetes.
automountServiceAccountToken: false
# A Service named fumehood would otherwise set FUMEHOOD_PORT.
enableServiceLinks: false
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{/* This takes a component's values. */}}
{{- define "fumehood.placement" -}}
nodeSelector: {{ merge (dict) .nodeSelector (dict "kubernetes.io/os" "linux") | toJson }}
{{- range $field, $value := pick . "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* Every container but the worker has this. It takes the user's id. */}}
{{- define "fumehood.unprivileged" -}}
runAsNonRoot: true
runAsUser: {{ . }}
runAsGroup: {{ . }}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: { drop: [ALL] }
seccompProfile: { type: RuntimeDefault }
{{- end }}

{{/* This takes a list: the chart's context, a variable's name, and a key of the chart's Secret. */}}
{{- define "fumehood.secretVariable" -}}
- name: {{ index . 1 }}
  valueFrom:
    secretKeyRef: { name: {{ include "fumehood.secretName" (first .) | quote }}, key: {{ last . }} }
{{- end }}

{{- define "fumehood.settings" -}}
- { name: FUMEHOOD_CONFIG, value: /etc/fumehood/fumehood.yaml }
- { name: FUMEHOOD_SHUTDOWN_GRACE_MS, value: "{{ mul .Values.drainSeconds 1000 }}" }
- { name: FUMEHOOD_IMAGE_CACHE_MB, value: "{{ int .Values.worker.imageCacheMb }}" }
{{- if .Values.ipv6 }}
- { name: FUMEHOOD_HOST, value: "::" }
- { name: FUMEHOOD_METRICS_HOST, value: "::" }
{{- end }}
{{- range $name, $value := .Values.settings }}
{{- /* A large number would otherwise be written with an exponent. */}}
- { name: {{ $name }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | toJson }} }
{{- end }}
{{- end }}

{{- define "fumehood.redisVariables" -}}
{{- with .Values.redis }}
{{- if .url -}}
- { name: REDIS_URL, value: {{ quote .url }} }
{{- else -}}
- { name: REDIS_URL, value: "redis://{{ include "fumehood.name" $ }}-redis:6379" }
# A rewrite every 20 minutes takes what was erased or has expired out of Redis's file.
- { name: FUMEHOOD_REDIS_REWRITE_INTERVAL_MS, value: "1200000" }
{{- end }}
{{- if or .existingSecret (not .url) }}
- { name: FUMEHOOD_REDIS_PASSWORD_FILE, value: /run/fumehood/redis-password }
{{- end }}
{{- if .sentinels }}
- { name: FUMEHOOD_REDIS_SENTINELS, value: {{ join "," .sentinels | quote }} }
{{- if .existingSecret }}
- name: FUMEHOOD_REDIS_SENTINEL_PASSWORD
  valueFrom:
    secretKeyRef: { name: {{ quote .existingSecret }}, key: sentinel-password, optional: true }
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "fumehood.storageVariables" -}}
{{- with .Values.storage }}
{{- if .existingClaim -}}
- { name: FUMEHOOD_STORAGE_URL, value: "file:///storage" }
{{- else if .url -}}
- { name: FUMEHOOD_STORAGE_URL, value: {{ quote .url }} }
- { name: AWS_ENDPOINT_URL_S3, value: {{ quote .endpoint }} }
- { name: AWS_REGION, value: {{ quote .region }} }
{{- if .existingSecret }}
{{- range $name := list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" }}
- name: {{ $name }}
  valueFrom:
    secretKeyRef: { name: {{ quote $.Values.storage.existingSecret }}, key: {{ $name }} }
{{- end }}
{{- end }}
{{- else -}}
- { name: FUMEHOOD_STORAGE_URL, value: "s3://fumehood" }
- { name: AWS_ENDPOINT_URL_S3, value: "http://{{ include "fumehood.name" $ }}-storage:3900" }
- { name: AWS_REGION, value: garage }
{{ include "fumehood.secretVariable" (list $ "AWS_ACCESS_KEY_ID" "storage-key-id") }}
{{ include "fumehood.secretVariable" (list $ "AWS_SECRET_ACCESS_KEY" "storage-key") }}
{{- end }}
{{- end }}
{{- end }}

{{/* Apis and workers both use the following variables, mounts and volumes. */}}
{{- define "fumehood.variables" -}}
{{ include "fumehood.settings" . }}
{{ include "fumehood.redisVariables" . }}
{{ include "fumehood.storageVariables" . }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "fumehood.volumeMounts" -}}
- { name: data, mountPath: /data }
- { name: tmp, mountPath: /tmp }
- { name: config, mountPath: /etc/fumehood, readOnly: true }
{{- if or .Values.redis.existingSecret (include "fumehood.bundlesRedis" .) }}
- { name: redis-password, mountPath: /run/fumehood, readOnly: true }
{{- end }}
{{- if .Values.storage.existingClaim }}
- { name: storage, mountPath: /storage }
{{- end }}
{{- with .Values.extraVolumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "fumehood.volumes" -}}
- { name: tmp, emptyDir: { sizeLimit: 64Mi } }
- { name: config, configMap: { name: {{ include "fumehood.name" . }} } }
{{- if .Values.redis.existingSecret }}
- name: redis-password
  secret: { secretName: {{ quote .Values.redis.existingSecret }}, items: [{ key: password, path: redis-password }] }
{{- else if include "fumehood.bundlesRedis" . }}
- name: redis-password
  secret: { secretName: {{ include "fumehood.secretName" . | quote }}, items: [{ key: redis-password, path: redis-password }] }
{{- end }}
{{- with .Values.storage.existingClaim }}
- { name: storage, persistentVolumeClaim: { claimName: {{ quote . }} } }
{{- end }}
{{- with .Values.extraVolumes }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* A process recovers from an outage of Redis or storage by itself, so only one that does not answer is restarted. */}}
{{- define "fumehood.livenessProbe" -}}
livenessProbe:
  httpGet: { path: /healthz, port: metrics }
  periodSeconds: 10
  timeoutSeconds: 10
  failureThreshold: 6
{{- end }}

{{/* With the group, a process can read a service account's token and a shared folder, whichever user it is. */}}
{{- define "fumehood.podSecurity" -}}
securityContext: { fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch }
{{- end }}

{{/* When a node is drained, a bundled server outlasts the workers that are saving their sandboxes to it. */}}
{{- define "fumehood.lateStop" -}}
lifecycle:
  preStop:
    sleep: { seconds: 30 }
{{- end }}

{{/* The worker and the check of the config file both use these. */}}
{{- define "fumehood.secretMounts" -}}
{{- if .Values.worker.existingSecret -}}
- { name: secrets, mountPath: /run/secrets/fumehood, readOnly: true }
{{- end }}
{{- end }}

{{- define "fumehood.secretVolumes" -}}
{{- with .Values.worker.existingSecret -}}
- { name: secrets, secret: { secretName: {{ quote . }} } }
{{- end }}
{{- end }}

{{/* This takes a list: the chart's context, and a component's name. */}}
{{- define "fumehood.spread" -}}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "fumehood.selector" . | nindent 8 }}
{{- end }}

{{/* This takes the values of a bundled server. */}}
{{- define "fumehood.claim" -}}
- metadata: { name: data }
  spec:
    accessModes: [ReadWriteOnce]
    resources: { requests: { storage: {{ int .volumeGib }}Gi } }
    {{- with .storageClass }}
    storageClassName: {{ quote . }}
    {{- end }}
{{- end }}

{{/* Apis and workers set the bundled storage up. If its own pod held our image for that, each upgrade would restart it. */}}
{{- define "fumehood.initContainers" -}}
{{- if include "fumehood.bundlesStorage" . -}}
initContainers:
  - name: set-up-storage
    image: {{ include "fumehood.image" . | quote }}
    imagePullPolicy: {{ .Values.image.pullPolicy }}
    command: [node, /app/dist/server/set-up-garage.js]
    env:
      - { name: GARAGE_ADMIN_URL, value: "http://{{ include "fumehood.name" . }}-storage:3903" }
      - { name: VOLUME_GIB, value: "{{ int .Values.storage.bundled.volumeGib }}" }
      {{- include "fumehood.secretVariable" (list . "GARAGE_ADMIN_TOKEN" "storage-admin-key") | nindent 6 }}
      {{- include "fumehood.storageVariables" . | nindent 6 }}
    resources:
      requests: { cpu: 100m, memory: 128Mi }
      limits: { memory: 256Mi }
    securityContext: {{- include "fumehood.unprivileged" 1000 | nindent 6 }}
    terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
{{- end }}

{{- /* Only Fumehood itself knows whether its config file and settings are right, so it is asked before anything changes. */}}
{{- if or .Values.config .Values.settings }}
{{- $name := printf "%s-check-config" (include "fumehood.name" .) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- include "fumehood.labels" (list . "check-config") | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  fumehood.yaml: {{ toJson .Values.config }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}
  labels: {{- include "fumehood.labels" (list . "check-config") | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  restartPolicy: Never
  {{- include "fumehood.podSecurity" . | nindent 2 }}
  {{- include "fumehood.podBasics" . | nindent 2 }}
  {{- include "fumehood.placement" .Values.api | nindent 2 }}
  containers:
    - name: check
      image: {{ include "fumehood.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      args: [config, check, --worker]
      env:
        {{- include "fumehood.settings" . | nindent 8 }}
        {{- with .Values.extraEnv }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with .Values.worker.existingSecret }}
      envFrom: [{ secretRef: { name: {{ quote . }} } }]
      {{- end }}
      resources: {{ toJson .Values.api.resources }}
      securityContext: {{- include "fumehood.unprivileged" 1000 | nindent 8 }}
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
        - { name: config, mountPath: /etc/fumehood, readOnly: true }
        {{- include "fumehood.secretMounts" . | nindent 8 }}
        {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
  volumes:
    - { name: config, configMap: { name: {{ $name }} } }
    {{- include "fumehood.secretVolumes" . | nindent 4 }}
    {{- with .Values.extraVolumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}

{{- $name := include "fumehood.name" . }}
{{- if .Values.monitoring.serviceMonitor }}
{{- range $role := list "api" "worker" }}
{{- $labels := include "fumehood.labels" (list $ (printf "%s-metrics" $role)) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-{{ $role }}-metrics
  labels: {{- $labels | nindent 4 }}
spec:
  clusterIP: None
  # The metrics of a pod that is not ready say why.
  publishNotReadyAddresses: true
  selector: {{- include "fumehood.selector" (list $ $role) | nindent 4 }}
  ports: [{ name: metrics, port: 9464 }]
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}-{{ $role }}
  labels: {{ merge (fromYaml $labels) $.Values.monitoring.labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "fumehood.selector" (list $ (printf "%s-metrics" $role)) | nindent 6 }}
  endpoints:
    - port: metrics
      interval: 10s
      # The alerts and the dashboard know the processes by these jobs.
      relabelings:
        - { action: replace, targetLabel: job, replacement: fumehood-{{ $role }} }
        - { action: replace, targetLabel: deployment, replacement: {{ include "fumehood.deploymentLabel" $ | quote }} }
{{- end }}
{{- end }}

{{- if .Values.monitoring.alerts }}
{{- $deployment := include "fumehood.deploymentLabel" . }}
{{- $rules := .Files.Get "files/alerts.yml" | fromYaml }}
{{- /* An S3 server reports no free space, but the chart knows the size of the one that it bundles. */}}
{{- if include "fumehood.bundlesStorage" . }}
{{- range (first $rules.groups).rules }}
{{- if eq .alert "FumehoodStorageFilling" }}
{{- $_ := set . "expr" (printf `max(fumehood_storage_bytes{state="used"}) > %d * 2^30 / 2` (int $.Values.storage.bundled.volumeGib)) }}
{{- $_ := set .annotations "summary" "Results and saved files take half of the bundled storage's volume." }}
{{- end }}
{{- end }}
{{- end }}
{{- /* One Prometheus may watch several releases, so each rule is narrowed to this one's series. */}}
{{- range $rules.groups }}
{{- range .rules }}
{{- $expr := regexReplaceAll `\b(fumehood_\w+|up)\b([^{]|$)` .expr "${1}{}${2}" }}
{{- $expr = regexReplaceAll `\b(fumehood_\w+|up)\{` $expr (printf `${1}{deployment="%s",` $deployment) }}
{{- $_ := set . "expr" (replace ",}" "}" $expr) }}
{{- $_ := set .labels "deployment" $deployment }}
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels: {{ merge (include "fumehood.labels" (list . "alerts") | fromYaml) .Values.monitoring.labels | toJson }}
spec: {{- toYaml $rules | nindent 2 }}
{{- end }}

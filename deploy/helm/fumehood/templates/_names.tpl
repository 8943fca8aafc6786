{{/* The longest suffix, with a StatefulSet's own, must still fit in a label. */}}
{{- define "fumehood.name" -}}
{{- ternary .Release.Name (printf "%s-fumehood" .Release.Name) (contains "fumehood" .Release.Name) | trunc 40 | trimSuffix "-" }}
{{- end }}

{{- define "fumehood.secretName" -}}
{{ .Values.existingSecret | default (include "fumehood.name" .) }}
{{- end }}

{{- define "fumehood.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* Each of the next two takes a list: the chart's context, and a component's name. */}}
{{- define "fumehood.selector" -}}
app.kubernetes.io/name: fumehood
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "fumehood.labels" -}}
{{ include "fumehood.selector" . }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* Each of these is empty if the operator has a server of their own. */}}
{{- define "fumehood.bundlesRedis" -}}
{{ if not .Values.redis.url }}true{{ end }}
{{- end }}

{{- define "fumehood.bundlesStorage" -}}
{{ if not (or .Values.storage.url .Values.storage.existingClaim) }}true{{ end }}
{{- end }}

{{/* The ServiceMonitors give every series the label `deployment`, with this value. */}}
{{- define "fumehood.deploymentLabel" -}}
{{ .Release.Namespace }}/{{ .Release.Name }}
{{- end }}

{{- define "fumehood.randomHex" }}{{ randBytes 32 | sha256sum | trunc . }}{{ end }}
{{- if not .Values.existingSecret }}
{{- $name := include "fumehood.name" . }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
{{- $generated := dict
  "api-key" (printf "e2b_%s" (include "fumehood.randomHex" 40))
  "encryption-key" (include "fumehood.randomHex" 64)
  "redis-password" (include "fumehood.randomHex" 48)
  "storage-key-id" (printf "GK%s" (include "fumehood.randomHex" 24))
  "storage-key" (include "fumehood.randomHex" 64)
  "storage-admin-key" (include "fumehood.randomHex" 64)
}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "fumehood.labels" (list . "config") | nindent 4 }}
  annotations:
    # The volumes outlive an uninstall, and what is on them needs these values.
    helm.sh/resource-policy: keep
# A tool that renders the chart with no cluster generates new values each time. It must fail, and not replace the keys.
immutable: true
data:
  {{- range $key, $value := $generated }}
  {{ $key }}: {{ get $kept $key | default (b64enc $value) }}
  {{- end }}
{{- end }}

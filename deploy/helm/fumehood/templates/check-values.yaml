{{- /* These are the faults that values.schema.json can't put into words, because each is about two values or a quantity. */}}
{{- with .Values.redis }}
{{- if and (not .url) .sentinels }}{{ fail "redis.sentinels needs redis.url, with the primary's name as its host." }}{{ end }}
{{- if and (not .url) .existingSecret }}{{ fail "redis.existingSecret needs redis.url." }}{{ end }}
{{- if contains "@" (regexReplaceAll "//[^:@]*@" .url "") }}{{ fail "redis.url has a password. Put that in a Secret, and name it in redis.existingSecret." }}{{ end }}
{{- end }}

{{- with .Values.storage }}
{{- if and .url .existingClaim }}{{ fail "storage.url and storage.existingClaim are both set. Keep one." }}{{ end }}
{{- range $field, $value := pick . "endpoint" "region" "existingSecret" }}
{{- if and $value (not $.Values.storage.url) }}{{ fail (printf "storage.%s needs storage.url." $field) }}{{ end }}
{{- end }}
{{- end }}

{{- if and .Values.ingress.enabled (not .Values.ingress.host) }}{{ fail "ingress.enabled needs ingress.host." }}{{ end }}

{{- if and .Values.monitoring.alerts (not .Values.monitoring.serviceMonitor) }}{{ fail "monitoring.alerts needs monitoring.serviceMonitor." }}{{ end }}

{{- with .Values.worker.autoscaling }}
{{- if and .enabled (not $.Values.monitoring.serviceMonitor) }}{{ fail "worker.autoscaling.enabled needs monitoring.serviceMonitor." }}{{ end }}
{{- if and .enabled (not .prometheusUrl) }}{{ fail "worker.autoscaling.enabled needs worker.autoscaling.prometheusUrl." }}{{ end }}
{{- if gt (int .minReplicas) (int .maxReplicas) }}{{ fail "worker.autoscaling.minReplicas is above worker.autoscaling.maxReplicas." }}{{ end }}
{{- end }}

{{- with .Values.worker.resources.limits }}
{{- if regexMatch `^(0(\.\d+)?|\d{1,3}m)$` (toString .cpu) }}
{{- fail "worker.resources.limits.cpu must be at least 1, which is what a program gets by default." }}
{{- end }}
{{- if regexMatch `^(\d{1,3}(\.\d+)?Mi?|0(\.\d+)?Gi?)$` .memory }}
{{- fail "worker.resources.limits.memory must be at least 1Gi." }}
{{- end }}
{{- end }}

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

{{- /* This turns a quantity, such as 500m or 4Gi, into a number. */}}
{{- define "fumehood.quantity" }}
{{- $factors := dict "" 1 "m" 0.001 "M" 1e6 "G" 1e9 "T" 1e12 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- mulf (regexFind `^[\d.]+` (toString .)) (get $factors (regexFind `[A-Za-z]*$` (toString .))) }}
{{- end }}

{{- range $role := list "api" "worker" }}
{{- $resources := (get $.Values $role).resources }}
{{- range $name, $request := $resources.requests }}
{{- $limit := get $resources.limits $name | default $request }}
{{- if gt (include "fumehood.quantity" $request | float64) (include "fumehood.quantity" $limit | float64) }}
{{- fail (printf "%s.resources.requests.%s is above its limit." $role $name) }}
{{- end }}
{{- end }}
{{- end }}

{{- with .Values.worker.resources.limits }}
{{- if lt (include "fumehood.quantity" (.cpu | default 1) | float64) 1.0 }}
{{- fail "worker.resources.limits.cpu must be at least 1, which is what a program gets by default." }}
{{- end }}
{{- if lt (include "fumehood.quantity" .memory | float64) 1e9 }}
{{- fail "worker.resources.limits.memory must be at least 1G." }}
{{- end }}
{{- end }}

{{- range $field, $profile := pick .Values.worker "seccompProfile" "appArmorProfile" }}
{{- if ne (eq $profile.type "Localhost") (not (empty $profile.localhostProfile)) }}
{{- fail (printf "worker.%s needs a localhostProfile with the type Localhost, and only then." $field) }}
{{- end }}
{{- end }}

{{- /* Kubernetes would refuse this too, but only after the other objects had changed. */}}
{{- range $server := list "redis" "storage" }}
{{- $name := printf "%s-%s" (include "fumehood.name" $) $server }}
{{- with lookup "apps/v1" "StatefulSet" $.Release.Namespace $name }}
{{- $present := (first .spec.volumeClaimTemplates).spec }}
{{- $wanted := (get $.Values $server).bundled }}
{{- $isSameSize := eq (include "fumehood.quantity" $present.resources.requests.storage) (include "fumehood.quantity" (printf "%dGi" (int $wanted.volumeGib))) }}
{{- if not (and $isSameSize (eq ($present.storageClassName | default "") $wanted.storageClass)) }}
{{- fail (printf "%s.bundled.volumeGib and storageClass can't change in place. See docs/kubernetes.md." $server) }}
{{- end }}
{{- end }}
{{- end }}

{{- /* Programs have no network, with or without these. The policies confine the pods themselves. */}}

{{- /* This takes a list: the chart's context, and a component's name. */}}
{{- define "fumehood.peer" -}}
{{ dict "podSelector" (dict "matchLabels" (include "fumehood.selector" . | fromYaml)) | toJson }}
{{- end }}

{{- /* This takes a list: a host that may have a port, and the default port. */}}
{{- define "fumehood.portOf" -}}
{{ regexFind `:\d+$` (first .) | trimPrefix ":" | default (last .) }}
{{- end }}

{{- define "fumehood.policyHead" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "fumehood.name" (first .) }}-{{ last . }}
  labels: {{- include "fumehood.labels" . | nindent 4 }}
spec:
  policyTypes: [Ingress, Egress]
  podSelector:
    matchLabels: {{- include "fumehood.selector" . | nindent 6 }}
{{- end }}

{{- define "fumehood.metricsIngress" -}}
{{- with .Values.networkPolicy.metricsFrom -}}
- { from: {{ toJson . }}, ports: [{ port: 9464 }] }
{{- end }}
{{- end }}

{{- /* A policy can't name a host, so a server of the operator's own is allowed by its port. */}}
{{- define "fumehood.commonEgress" -}}
- ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
{{- with .Values.redis }}
{{- if .url }}
- ports:
    - port: {{ include "fumehood.portOf" (list (urlParse .url).host 6379) }}
    {{- range .sentinels }}
    - port: {{ include "fumehood.portOf" (list . 26379) }}
    {{- end }}
{{- else }}
- { to: [{{ include "fumehood.peer" (list $ "redis") }}], ports: [{ port: 6379 }] }
{{- end }}
{{- end }}
{{- with .Values.storage }}
{{- if .url }}
- ports: [{ port: {{ include "fumehood.portOf" (list (urlParse .endpoint).host (hasPrefix "http:" .endpoint | ternary 80 443)) }} }]
{{- else if not .existingClaim }}
- { to: [{{ include "fumehood.peer" (list $ "storage") }}], ports: [{ port: 3900 }, { port: 3903 }] }
{{- end }}
{{- end }}
{{- with .Values.networkPolicy.extraEgress }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $api := include "fumehood.peer" (list . "api") }}
{{- $worker := include "fumehood.peer" (list . "worker") }}
{{ include "fumehood.policyHead" (list . "api") }}
  ingress:
    - { from: {{ toJson .Values.networkPolicy.apiFrom }}, ports: [{ port: 8080 }, { port: 8081 }] }
    {{- include "fumehood.metricsIngress" . | nindent 4 }}
  egress:
    - { to: [{{ $worker }}], ports: [{ port: 9465 }] }
    {{- include "fumehood.commonEgress" . | nindent 4 }}
---
{{ include "fumehood.policyHead" (list . "worker") }}
  ingress:
    - { from: [{{ $api }}], ports: [{ port: 9465 }] }
    {{- include "fumehood.metricsIngress" . | nindent 4 }}
  egress:
    # This is for allowed hosts, webhooks and registries.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16, 198.18.0.0/15, 240.0.0.0/4]
        - ipBlock: { cidr: "2000::/3" }
    {{- include "fumehood.commonEgress" . | nindent 4 }}
{{- if include "fumehood.bundlesRedis" . }}
---
{{ include "fumehood.policyHead" (list . "redis") }}
  ingress:
    - { from: [{{ $api }}, {{ $worker }}], ports: [{ port: 6379 }] }
{{- end }}
{{- if include "fumehood.bundlesStorage" . }}
---
{{ include "fumehood.policyHead" (list . "storage") }}
  ingress:
    - { from: [{{ $api }}, {{ $worker }}], ports: [{ port: 3900 }, { port: 3903 }] }
{{- end }}
{{- end }}

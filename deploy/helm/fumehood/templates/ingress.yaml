{{- if .Values.ingress.enabled }}
{{- $name := include "fumehood.name" . }}
{{- $hosts := list (dict "host" .Values.ingress.host "port" "http" "tlsSecret" .Values.ingress.tlsSecret) }}
{{- with .Values.previews }}
{{- if .domain }}
{{- $wildcard := printf "*.%s" (splitList ":" .domain | first) }}
{{- $hosts = append $hosts (dict "host" $wildcard "port" "previews" "tlsSecret" .tlsSecret) }}
{{- end }}
{{- end }}
{{- /* These make ingress-nginx follow the rules of docs/deployment.md#tls-in-front. Other controllers ignore them. */}}
{{- $streaming := dict
  "nginx.ingress.kubernetes.io/proxy-body-size" "0"
  "nginx.ingress.kubernetes.io/proxy-buffering" "off"
  "nginx.ingress.kubernetes.io/proxy-request-buffering" "off"
  "nginx.ingress.kubernetes.io/proxy-read-timeout" "86400"
  "nginx.ingress.kubernetes.io/enable-access-log" "false"
}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
  labels: {{- include "fumehood.labels" (list . "api") | nindent 4 }}
  annotations: {{ merge (dict) .Values.ingress.annotations $streaming | toJson }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    {{- range $hosts }}
    {{- if .tlsSecret }}
    - { hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }} }
    {{- end }}
    {{- end }}
  rules:
    {{- range $hosts }}
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: {{ $name }}, port: { name: {{ .port }} } }
    {{- end }}
{{- end }}

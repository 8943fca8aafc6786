apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "fumehood.name" . }}
  labels: {{- include "fumehood.labels" (list . "config") | nindent 4 }}
data:
  fumehood.yaml: {{ toJson .Values.config }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "fumehood.name" . }}
  labels: {{- include "fumehood.labels" (list . "config") | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
automountServiceAccountToken: false
